"""Classification metrics and their 95 % intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from sklearn import metrics

AVERAGES = ("micro", "macro", "weighted")


@dataclass(frozen=True)
class Estimate:
    """A value and its 95 % interval. One measurement alone has no interval."""

    value: float
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.low is None or self.high is None:
            return f"{100 * self.value:.1f} %"
        return f"{100 * self.value:.1f} % ({100 * self.low:.1f} to {100 * self.high:.1f})"

    def brief(self) -> str:
        """Return a table's cell: the percentage, and the longer side of its interval."""
        if self.low is None or self.high is None:
            return f"{100 * self.value:.1f}"
        reach = max(self.high - self.value, self.value - self.low)
        return f"{100 * self.value:.1f} ± {100 * reach:.1f}"


@dataclass(frozen=True)
class Rates:
    """Precision, recall and F1, of one class or averaged. `clips` is the true count."""

    precision: float
    recall: float
    f1: float
    clips: int


@dataclass(frozen=True)
class Metrics:
    """How well predictions match the truth."""

    accuracy: Estimate
    classes: dict[str, Rates]
    averages: dict[str, Rates]  # by AVERAGES; a class that was not tested is left out of them
    confusion: list[list[int]]  # a row for each true class, a column for each predicted one


def classification_metrics(
    truth: ArrayLike, predicted: ArrayLike, labels: Sequence[str]
) -> Metrics:
    """Compare class indices. A class that is never predicted has a precision of 0."""
    truth, predicted, every = np.asarray(truth), np.asarray(predicted), np.arange(len(labels))
    columns = metrics.precision_recall_fscore_support(
        truth, predicted, labels=every, zero_division=0
    )
    classes = {
        label: Rates(float(precision), float(recall), float(f1), int(clips))
        for label, precision, recall, f1, clips in zip(labels, *columns, strict=True)
    }
    averages = {}
    for average in AVERAGES:
        counted = every if average == "micro" else np.unique(truth)
        precision, recall, f1, _ = metrics.precision_recall_fscore_support(
            truth, predicted, labels=counted, average=average, zero_division=0
        )
        averages[average] = Rates(float(precision), float(recall), float(f1), len(truth))
    confusion = metrics.confusion_matrix(truth, predicted, labels=every).tolist()
    return Metrics(proportion(truth == predicted), classes, averages, confusion)


def proportion(hits: ArrayLike) -> Estimate:
    """Return the share of true values, with Wilson's interval."""
    hits = np.asarray(hits)
    interval = stats.binomtest(int(hits.sum()), hits.size).proportion_ci(method="wilson")
    return Estimate(float(hits.mean()), float(interval.low), float(interval.high))


def mean_rate(rates: ArrayLike) -> Estimate:
    """Return the mean of repeated measurements of a rate, with Student's interval cut to 0..1."""
    rates = np.asarray(rates, dtype=np.float64)
    mean = float(rates.mean())
    if rates.size < 2:
        return Estimate(mean)
    half = float(stats.t.ppf(0.975, rates.size - 1) * rates.std(ddof=1) / np.sqrt(rates.size))
    return Estimate(mean, max(mean - half, 0.0), min(mean + half, 1.0))


def chance_of_loss(before: ArrayLike, after: ArrayLike) -> float:
    """Return the chance that equally good classifiers differ so much in `before`'s favour.

    Each argument says, clip by clip, whether one classifier was right. This is McNemar's exact
    test, one-sided.
    """
    before, after = np.asarray(before, dtype=bool), np.asarray(after, dtype=bool)
    lost, gained = int(np.sum(before & ~after)), int(np.sum(after & ~before))
    return float(stats.binom.sf(lost - 1, lost + gained, 0.5))
