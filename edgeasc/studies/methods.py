"""The first paper's Table III: how the way of cutting clips changes a network's accuracy."""

from collections.abc import Sequence

import msgspec

from edgeasc.evaluation.metrics import Estimate, mean_rate
from edgeasc.evaluation.results import pooled_metrics
from edgeasc.studies.study import Failure, Study, Trial

CENTRED = "-centred"
DEFAULT_METHODS = ("renyi5", "renyi3", "jones-park", "energy", "random", f"renyi5{CENTRED}")


class MethodRow(msgspec.Struct, frozen=True):
    """One method's int8 rates, as means over the seeds with intervals over the seeds."""

    method: str
    trainings: int
    classes: dict[str, Estimate]  # each tested class's recall
    mean: Estimate  # over classes
    weighted_mean: Estimate  # over clips, as the paper averages
    float_weighted_mean: Estimate


class MethodsTable(msgspec.Struct, frozen=True):
    """Table III."""

    synthetic: bool
    seeds: int
    rows: list[MethodRow]
    failures: list[Failure]


def study_segmentation(
    study: Study, *, methods: Sequence[str] = DEFAULT_METHODS, seeds: int = 5, folds: bool = True
) -> MethodsTable:
    """Train and test on each method's own cuts. A method's name may end in `-centred`.

    With `folds`, a corpus that has official folds is cross-validated for each seed.
    """
    variants = {
        name: {"segment": {"method": name.removesuffix(CENTRED), "centre": name.endswith(CENTRED)}}
        for name in methods
    }
    outcome = study.run(variants, seeds=seeds, folds="official" if folds else "none")
    rows = [_row(name, trials) for name, trials in outcome.trials.items() if trials]
    table = MethodsTable(outcome.synthetic, seeds, rows, outcome.failures)
    study.save("segmentation", table)
    return table


def _row(method: str, trials: list[Trial]) -> MethodRow:
    seeds = [[t.results for t in trials if t.seed == seed] for seed in {t.seed for t in trials}]
    int8 = [pooled_metrics(results) for results in seeds]
    recalls = {
        label: [rates.recall for found in int8 if (rates := found.classes[label]).clips]
        for label in int8[0].classes
    }
    return MethodRow(
        method,
        len(trials),
        {label: mean_rate(values) for label, values in recalls.items() if values},
        mean_rate([found.averages["macro"].recall for found in int8]),
        mean_rate([found.accuracy.value for found in int8]),
        mean_rate([pooled_metrics(results, precision="float").accuracy.value for results in seeds]),
    )
