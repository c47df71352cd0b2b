"""What a training leaves beside its model: its curves, and its scores on every test clip."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal, get_args

import msgspec
import numpy as np

from edgeasc import storage
from edgeasc.evaluation.metrics import (
    Estimate,
    Metrics,
    classification_metrics,
    mean_rate,
    proportion,
)
from edgeasc.run import MODEL, Run

VERSION = 1
FILE = "results.json"

Precision = Literal["float", "int8"]
Protocol = Literal["segment", "gated_window", "random_window", "clip"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)
PROTOCOLS: dict[Protocol, str] = {
    "segment": "chosen segment",
    "gated_window": "random window that passes the gate",
    "random_window": "any random window",
    "clip": "whole clip",
}


class CurvePoint(msgspec.Struct, frozen=True):
    """The state of a training after `step` steps. The loss is the mean since the last point."""

    step: int
    epoch: float
    loss: float
    validation_loss: float
    validation_accuracy: float


class Scores(msgspec.Struct, frozen=True):
    """One network's verdicts on one clip."""

    segment: tuple[float, ...]  # each class's probability
    clip: tuple[float, ...]  # their mean over the windows that pass the gate
    windows: tuple[int, ...]  # the class chosen in each random window
    confidences: tuple[float, ...]  # and its probability


class ClipResult(msgspec.Struct, frozen=True):
    """How one clip fared."""

    file: str  # the chosen segment, relative to the dataset
    source: str
    truth: int
    starts: tuple[int, ...]  # of the random windows, in samples of the clip's recording
    gated: tuple[bool, ...]  # whether each passes the energy gate
    scores: dict[Precision, Scores]

    def hit(self, protocol: Protocol, precision: Precision) -> float:
        """Return 1 or 0 for right or wrong, or the share of the windows that are right."""
        scores = self.scores[precision]
        if protocol in ("segment", "clip"):
            return float(np.argmax(getattr(scores, protocol)) == self.truth)
        right = np.equal(scores.windows, self.truth)
        if protocol == "random_window":
            return float(right.mean())
        return (
            float(right[list(self.gated)].mean())
            if any(self.gated)
            else self.hit("clip", precision)
        )


class GainPoint(msgspec.Struct, frozen=True):
    """The int8 accuracy on the chosen segments, when their samples are scaled."""

    gain_db: float
    accuracy: float


class Results(msgspec.Struct, frozen=True, kw_only=True):
    """The record of one training."""

    labels: tuple[str, ...]
    synthetic: bool
    parameters: int
    model_bytes: int
    training_clips: int
    training_seconds: float
    curve: tuple[CurvePoint, ...]
    validation: tuple[ClipResult, ...]
    test: tuple[ClipResult, ...]
    gains: tuple[GainPoint, ...]

    def accuracy(self, protocol: Protocol = "segment", precision: Precision = "int8") -> Estimate:
        """Return the test accuracy, with its interval over clips."""
        return accuracy(self.test, protocol, precision)

    def accuracies(self, precision: Precision = "int8") -> dict[str, float]:
        """Return the test accuracy by every protocol, under names like `segment_accuracy`."""
        return {f"{name}_accuracy": self.accuracy(name, precision).value for name in PROTOCOLS}

    def metrics(
        self, protocol: Literal["segment", "clip"] = "segment", precision: Precision = "int8"
    ) -> Metrics:
        """Return the test clips' rates by class, and their confusion matrix."""
        return pooled_metrics([self], protocol, precision)

    def save(self, folder: Path) -> None:
        """Write the results into `folder`."""
        storage.write_json(folder / FILE, self, version=VERSION)


def accuracy(clips: Sequence[ClipResult], protocol: Protocol, precision: Precision) -> Estimate:
    """Return the accuracy on `clips`, with its interval."""
    hits = np.array([clip.hit(protocol, precision) for clip in clips])
    return proportion(hits) if np.isin(hits, (0, 1)).all() else mean_rate(hits)


def pooled_metrics(
    results: Sequence[Results],
    protocol: Literal["segment", "clip"] = "segment",
    precision: Precision = "int8",
) -> Metrics:
    """Return the metrics of the test clips of several trainings together, such as all folds."""
    clips = [clip for each in results for clip in each.test]
    predicted = [np.argmax(getattr(clip.scores[precision], protocol)) for clip in clips]
    return classification_metrics([clip.truth for clip in clips], predicted, results[0].labels)


def read_results(folder: Path) -> Results:
    """Load what `Results.save` wrote."""
    return storage.read_json(folder / FILE, Results, version=VERSION)


def load_results(run: Run) -> Results:
    """Return the results of a run's model, or refuse if it is missing or stale."""
    run.require(MODEL)
    return read_results(run.folder(MODEL))
