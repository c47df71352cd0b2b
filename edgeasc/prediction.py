"""Classify a recording with the board's own listening code, a block at a time."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgeasc.data.audio import overload_gain, stream_audio, to_int16
from edgeasc.recipe import Recipe
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.library.decision import Decision, Outcome
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.spec import ClassifierSpec


@dataclass
class Span:
    """A stretch of a recording over which the decision stays the same."""

    start_s: float
    end_s: float
    outcome: Outcome
    label: str | None  # only if the outcome is "sure"


@dataclass
class Prediction:
    """What a recording is as a whole, and over time."""

    file: Path
    seconds: float = 0.0
    outcome: Outcome = "dead"
    label: str | None = None  # the best guess, whatever the outcome; None if that is "dead"
    confidence: float = 0.0
    probabilities: dict[str, float] = field(default_factory=dict)  # the mean of the loud windows
    timeline: list[Span] = field(default_factory=list)
    decisions: list[Decision] = field(default_factory=list)  # of each window, if asked for


def predict(
    path: str | Path, classifier: HostClassifier, recipe: Recipe, *, keep_decisions: bool = False
) -> Prediction:
    """Slide the listener over an audio file. One shorter than a clip is padded with zeros."""
    gain = 1.0
    while True:
        audio, votes = _Audio(Path(path), classifier.spec.samples, gain), _Votes()
        prediction = Prediction(audio.path)
        for decision in classifier.listen(audio.blocks(), recipe.listen):
            _extend(prediction.timeline, decision)
            if decision.outcome != "dead":
                votes.add(decision, audio.power(decision))
            if keep_decisions:
                prediction.decisions.append(decision)
        if gain == overload_gain(audio.peak):
            break
        # Float audio far beyond full scale shows only once it is read, and is then read again.
        gain = overload_gain(audio.peak)
    prediction.seconds = prediction.timeline[-1].end_s = audio.samples / SAMPLE_RATE
    votes.conclude(prediction, classifier.spec, recipe)
    return prediction


class _Audio:
    """A file as blocks of PCM, and what reading it has shown so far."""

    def __init__(self, path: Path, clip_samples: int, gain: float) -> None:
        self.path, self._clip_samples, self._gain = path, clip_samples, gain
        self.samples, self.peak = 0, 0.0
        self._recent = np.zeros(0, np.int16)  # the last block, and a clip's length before it

    def blocks(self) -> Iterator[NDArray[np.int16]]:
        for block in stream_audio(self.path):
            pcm = to_int16(block * self._gain)
            self.samples += len(pcm)
            self.peak = max(self.peak, float(np.abs(block).max(initial=0)))
            self._recent = np.concatenate([self._recent[-self._clip_samples :], pcm])
            yield pcm
        yield np.zeros(max(self._clip_samples - self.samples, 0), np.int16)

    def power(self, decision: Decision) -> float:
        """Return the power, without DC, of a window that the last block completed."""
        start = round(decision.start_s * SAMPLE_RATE) - (self.samples - len(self._recent))
        return float(self._recent[start : start + self._clip_samples].var(dtype=np.float32))


class _Votes:
    """The live windows of a recording, in a few bytes each."""

    def __init__(self) -> None:
        self._scores, self._powers, self._clipping = array("b"), array("f"), array("b")

    def add(self, decision: Decision, power: float) -> None:
        self._scores.extend(decision.scores)
        self._powers.append(power)
        self._clipping.append(decision.outcome == "clipping")

    def conclude(self, into: Prediction, spec: ClassifierSpec, recipe: Recipe) -> None:
        """Average the windows that pass the gate, since the network was trained on no others."""
        if not self._powers:
            return
        loud = np.asarray(self._powers) >= recipe.segment.gate * max(self._powers)
        scores = np.reshape(self._scores, (len(loud), -1))[loud].mean(axis=0)
        into.probabilities = dict(zip(spec.labels, ((scores + 128) / 256).tolist(), strict=True))
        into.label = spec.labels[scores.argmax()]
        into.confidence = into.probabilities[into.label]
        if np.asarray(self._clipping)[loud].mean() > 0.5:
            into.outcome = "clipping"
        else:
            sure = into.confidence >= recipe.listen.threshold(spec.unsure_below)
            into.outcome = "sure" if sure else "unsure"


def _extend(timeline: list[Span], decision: Decision) -> None:
    """Add a decision. A change is placed at the middle of the first window that shows it."""
    label = decision.label if decision.outcome == "sure" else None
    if not timeline:
        timeline.append(Span(0.0, decision.end_s, decision.outcome, label))
    elif (timeline[-1].outcome, timeline[-1].label) != (decision.outcome, label):
        timeline[-1].end_s = round((decision.start_s + decision.end_s) / 2, 6)
        timeline.append(Span(timeline[-1].end_s, decision.end_s, decision.outcome, label))
