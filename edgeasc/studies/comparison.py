"""One row of the domestic-sounds paper's tables: a variant's scores, size and times."""

import statistics
import time
from collections.abc import Callable, Sequence

import msgspec
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray

from edgeasc.evaluation.metrics import AVERAGES, Estimate, Rates, mean_rate
from edgeasc.studies.study import Trial

_RESAMPLES = 2000
_LOADINGS = 5
_INFERENCES = 100


class MeanRates(msgspec.Struct, frozen=True):
    """Precision, recall and F1, as means over trainings with intervals over them."""

    precision: Estimate
    recall: Estimate
    f1: Estimate


class Row(msgspec.Struct, frozen=True):
    """A variant's trainings. Scores are the float network's, as in the paper, unless named int8."""

    name: str
    trainings: int
    accuracy: Estimate
    classes: dict[str, MeanRates]  # the tested ones
    averages: dict[str, MeanRates]  # micro, macro and weighted
    int8_weighted_f1: Estimate
    lead: Estimate | None  # in weighted F1, over the table's first row
    confusion: list[list[int]]  # summed over the trainings
    parameters: int
    float_bytes: int
    tflite_bytes: int
    operators: int
    training_seconds: float
    loading_seconds: float  # of the TFLite model by LiteRT, on one thread
    inference_seconds: float


def compare(variants: dict[str, list[Trial]]) -> list[Row]:
    """Summarise the variants that have a finished trial, each against the first of them."""
    finished = {name: trials for name, trials in variants.items() if trials}
    first = next(iter(finished.values()), [])
    return [
        _row(name, trials, None if trials is first else _lead(trials, first))
        for name, trials in finished.items()
    ]


def median_seconds(action: Callable[[], object], repeats: int) -> float:
    """Time an action, after one call that warms it up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def weighted_f1_lead(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> Estimate:
    """Return the difference in mean weighted F1, with a 95 % bootstrap interval.

    Each argument is (trainings, groups, 3, classes): the counts of right, predicted and true clips.
    The clips of one source succeed or fail together, so groups are resampled whole, and the same
    ones on both sides. Trainings are resampled too.
    """
    random, groups = np.random.default_rng(0), ours.shape[1]

    def score(counts: NDArray[np.float64], weights: NDArray[np.integer]) -> NDArray[np.float64]:
        right, predicted, true = np.tensordot(weights, counts, (0, 1)).swapaxes(0, 1)
        return (2 * right / np.maximum(predicted + true, 1) * true).sum(axis=1) / true.sum(axis=1)

    def resampled() -> float:
        weights = np.bincount(random.integers(groups, size=groups), minlength=groups)
        one, other = (random.choice(score(c, weights), len(c)).mean() for c in (ours, theirs))
        return float(one - other)

    once = np.ones(groups, int)
    low, high = np.quantile([resampled() for _ in range(_RESAMPLES)], [0.025, 0.975]).tolist()
    return Estimate(float(score(ours, once).mean() - score(theirs, once).mean()), low, high)


def _lead(trials: Sequence[Trial], others: Sequence[Trial]) -> Estimate:
    lead = weighted_f1_lead(*(np.array([_counts(t) for t in side]) for side in (trials, others)))
    # One training says nothing of how trainings vary, so its interval would be too narrow.
    return lead if min(len(trials), len(others)) > 1 else Estimate(lead.value)


def _counts(trial: Trial) -> NDArray[np.float64]:
    group_of = {clip.source: clip.group for clip in trial.dataset.part("test")}
    numbers = {group: number for number, group in enumerate(sorted(set(group_of.values())))}
    counts = np.zeros((len(numbers), 3, len(trial.dataset.labels)))
    for clip in trial.results.test:
        right, predicted, true = counts[numbers[group_of[clip.source]]]
        chosen = np.argmax(clip.scores["float"].segment)
        right[chosen] += chosen == clip.truth
        predicted[chosen] += 1
        true[clip.truth] += 1
    return counts


def _row(name: str, trials: Sequence[Trial], lead: Estimate | None) -> Row:
    results = [trial.results for trial in trials]
    metrics = [found.metrics(precision="float") for found in results]
    tested = [label for label, rates in metrics[0].classes.items() if rates.clips]
    path = trials[0].model

    def load() -> Interpreter:
        interpreter = Interpreter(model_content=path.read_bytes(), num_threads=1)
        interpreter.allocate_tensors()
        return interpreter

    return Row(
        name=name,
        trainings=len(trials),
        accuracy=mean_rate([found.accuracy.value for found in metrics]),
        classes={label: _means([found.classes[label] for found in metrics]) for label in tested},
        averages={kind: _means([found.averages[kind] for found in metrics]) for kind in AVERAGES},
        int8_weighted_f1=mean_rate([found.metrics().averages["weighted"].f1 for found in results]),
        lead=lead,
        confusion=np.sum([found.confusion for found in metrics], axis=0).tolist(),
        parameters=results[0].parameters,
        float_bytes=4 * results[0].parameters,
        tflite_bytes=results[0].model_bytes,
        operators=schema.Model.GetRootAs(path.read_bytes()).Subgraphs(0).OperatorsLength(),
        training_seconds=statistics.mean(found.training_seconds for found in results),
        loading_seconds=median_seconds(load, _LOADINGS),
        inference_seconds=median_seconds(load().invoke, _INFERENCES),
    )


def _means(rates: Sequence[Rates]) -> MeanRates:
    return MeanRates(*map(mean_rate, np.transpose([(r.precision, r.recall, r.f1) for r in rates])))
