"""What continuous listening reports for each window."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self

from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec

Outcome = Literal["sure", "unsure", "clipping", "dead"]

OUTCOMES: tuple[Outcome, ...] = ("sure", "unsure", "clipping", "dead")  # as the C numbers them
DESCRIPTIONS: dict[Outcome, str] = {
    "unsure": "unsure",
    "clipping": "microphone clipping",
    "dead": "microphone dead",
}


def describe(outcome: Outcome, label: str | None, confidence: float | None = None) -> str:
    """Word a result for people. With a `confidence`, the words include it and the best guess."""
    problem = DESCRIPTIONS.get(outcome)
    if label is None or confidence is None:
        return problem or str(label)
    return f"{problem} ({label}? {confidence:.0%})" if problem else f"{label} ({confidence:.0%})"


@dataclass(frozen=True)
class Decision:
    """The C library's decision, with names and seconds."""

    window: int
    start_s: float
    end_s: float
    outcome: Outcome
    label: str | None  # the best guess, whatever the outcome; None if the microphone is dead
    confidence: float  # the smoothed probability of `label`
    scores: tuple[int, ...]  # the network's int8 outputs for this window alone

    @classmethod
    def of(
        cls,
        spec: ClassifierSpec,
        listen: ListenSettings,
        window: int,
        outcome: int,
        label: int,
        confidence: int,
        scores: Iterable[int],
    ) -> Self:
        """Name the fields of the C's struct."""
        start = window * listen.stride_hops(spec.frontend.hop) * spec.frontend.hop
        return cls(
            window=window,
            start_s=start / SAMPLE_RATE,
            end_s=(start + spec.samples) / SAMPLE_RATE,
            outcome=OUTCOMES[outcome],
            label=None if OUTCOMES[outcome] == "dead" else spec.labels[label],
            confidence=confidence / 256,
            scores=tuple(scores),
        )

    @property
    def text(self) -> str:
        """Return the label if it is sure, or else what is the matter."""
        return describe(self.outcome, self.label)
