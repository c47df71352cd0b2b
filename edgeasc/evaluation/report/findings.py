"""What a report picks out of a run's clips and scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeasc.data.dataset import Clip, Dataset
from edgeasc.evaluation.metrics import Estimate, Metrics, chance_of_loss, proportion
from edgeasc.evaluation.results import ClipResult, Precision, Results, accuracy
from edgeasc.harness.verification import evenly

MAX_EXAMPLES = 60
MAX_MISTAKES = 12
MAX_MATRIX_CLASSES = 60
MAX_CONFUSIONS = 8
_FEWEST_EXAMPLES = 12


@dataclass(frozen=True)
class Mistake:
    """A test clip whose chosen segment int8 gets wrong."""

    result: ClipResult
    truth: str
    predicted: str
    truth_probability: float
    predicted_probability: float
    float_predicted: str


@dataclass(frozen=True)
class Matrix:
    """A confusion matrix, or of a large one the classes with the most errors."""

    labels: list[str]
    counts: list[list[int]]
    totals: list[int]  # each true class's clips, those taken for a class left out included
    commonest: list[tuple[str, str, int]]  # the true class, the predicted one, and how often


@dataclass(frozen=True)
class Comparison:
    """The float and the int8 network on the chosen segments of the same clips."""

    clips: int
    before: Estimate
    after: Estimate
    lost: int  # right as float and wrong as int8
    gained: int
    chance: float  # of so large a loss between equally good networks


def example_clips(dataset: Dataset) -> list[Clip]:
    """Pick training clips, evenly spaced: one of each class, or a few when classes are few."""
    by_label = defaultdict(list)
    for clip in dataset.part("train"):
        by_label[clip.label].append(clip)
    each = max(_FEWEST_EXAMPLES // len(dataset.labels), 1)
    return [
        clips[(2 * number + 1) * len(clips) // (2 * count)]
        for _, clips in sorted(by_label.items())
        for count in [min(each, len(clips))]
        for number in range(count)
    ][:MAX_EXAMPLES]


def worst_mistakes(results: Results) -> list[Mistake]:
    """Return the mistakes where the wrong class leads the right one most, one per recording."""

    def lead(clip: ClipResult, precision: Precision) -> float:
        scores = clip.scores[precision].segment
        return max(scores) - scores[clip.truth]

    wrong = [clip for clip in results.test if not clip.hit("segment", "int8")]
    # int8 probabilities saturate, so float ones break their ties.
    wrong.sort(key=lambda clip: (lead(clip, "int8"), lead(clip, "float")), reverse=True)
    worst: dict[str, ClipResult] = {}
    for clip in wrong:
        worst.setdefault(clip.source, clip)
    return [_mistake(clip, results.labels) for clip in list(worst.values())[:MAX_MISTAKES]]


def _mistake(clip: ClipResult, labels: Sequence[str]) -> Mistake:
    scores = clip.scores["int8"].segment
    return Mistake(
        result=clip,
        truth=labels[clip.truth],
        predicted=labels[int(np.argmax(scores))],
        truth_probability=scores[clip.truth],
        predicted_probability=max(scores),
        float_predicted=labels[int(np.argmax(clip.scores["float"].segment))],
    )


def confusion_matrix(metrics: Metrics) -> Matrix:
    """Lay out the matrix, and list its largest errors."""
    labels, counts = list(metrics.classes), np.array(metrics.confusion)
    errors = counts - np.diag(counts.diagonal())
    involved = errors.sum(axis=0) + errors.sum(axis=1)
    kept = np.sort(np.argsort(-involved, kind="stable")[:MAX_MATRIX_CLASSES])
    largest = np.argsort(-errors, axis=None, kind="stable")[:MAX_CONFUSIONS]
    return Matrix(
        labels=[labels[index] for index in kept],
        counts=counts[np.ix_(kept, kept)].tolist(),
        totals=counts.sum(axis=1)[kept].tolist(),
        commonest=[
            (labels[row], labels[column], int(errors[row, column]))
            for row, column in zip(*np.unravel_index(largest, errors.shape), strict=True)
            if errors[row, column]
        ],
    )


def compare_precisions(clips: Sequence[ClipResult]) -> Comparison:
    """Count what quantization changed."""
    before = np.array([clip.hit("segment", "float") for clip in clips], bool)
    after = np.array([clip.hit("segment", "int8") for clip in clips], bool)
    return Comparison(
        clips=len(clips),
        before=accuracy(clips, "segment", "float"),
        after=accuracy(clips, "segment", "int8"),
        lost=int(np.sum(before & ~after)),
        gained=int(np.sum(after & ~before)),
        chance=chance_of_loss(before, after),
    )


def compare_sent(results: Results, dataset: Dataset | None, count: int) -> Comparison | None:
    """Compare on the `count` test clips that were verified, unless only a lost dataset knows."""
    if count == len(results.test):
        return compare_precisions(results.test)
    if dataset is None:
        return None
    sent = {clip.file for clip in evenly(dataset.part("test"))[:count]}
    return compare_precisions([clip for clip in results.test if clip.file in sent])


def with_interval(rate: float, clips: int) -> Estimate:
    """Return a stored accuracy on so many clips, with its interval."""
    return proportion(np.arange(clips) < round(rate * clips))
