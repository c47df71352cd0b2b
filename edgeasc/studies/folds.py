"""Cross-validation of a recipe."""

import msgspec
import numpy as np

from edgeasc.evaluation.metrics import Estimate, Metrics, mean_rate
from edgeasc.evaluation.results import (
    PRECISIONS,
    PROTOCOLS,
    GainPoint,
    Precision,
    Protocol,
    pooled_metrics,
)
from edgeasc.studies.study import Failure, Study


class FoldRow(msgspec.Struct, frozen=True):
    """One training's int8 accuracies."""

    fold: int | None
    seed: int
    clips: int
    training_seconds: float
    accuracy: dict[Protocol, float]


class FoldsTable(msgspec.Struct, frozen=True):
    """Means over the folds, with intervals over the folds."""

    synthetic: bool
    rows: list[FoldRow]
    means: dict[Precision, dict[Protocol, Estimate]]
    gains: list[GainPoint]
    metrics: Metrics  # of the int8 models, on the chosen segments of all folds together
    failures: list[Failure]


def study_folds(study: Study, *, seeds: int = 1, count: int = 5) -> FoldsTable:
    """Test on each official fold in turn or, without any, on `count` folds of whole groups."""
    outcome = study.run({"recipe": {}}, seeds=seeds, folds="all", fold_count=count, thorough=True)
    trials = outcome.trials["recipe"]
    folds = [
        [t.results for t in trials if t.fold == k] for k in dict.fromkeys(t.fold for t in trials)
    ]

    def mean(protocol: Protocol, precision: Precision) -> Estimate:
        return mean_rate(
            [np.mean([r.accuracy(protocol, precision).value for r in fold]) for fold in folds]
        )

    rows = [
        FoldRow(
            trial.fold,
            trial.seed,
            len(trial.results.test),
            trial.results.training_seconds,
            {protocol: trial.results.accuracy(protocol).value for protocol in PROTOCOLS},
        )
        for trial in trials
    ]
    gains = [
        GainPoint(points[0].gain_db, float(np.mean([point.accuracy for point in points])))
        for points in zip(*(trial.results.gains for trial in trials), strict=True)
    ]
    table = FoldsTable(
        outcome.synthetic,
        rows,
        {
            precision: {name: mean(name, precision) for name in PROTOCOLS}
            for precision in PRECISIONS
        },
        gains,
        pooled_metrics([trial.results for trial in trials]),
        outcome.failures,
    )
    study.save("folds", table)
    return table
