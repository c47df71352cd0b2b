"""How continuous listening reaches its decisions."""

from typing import Annotated

from msgspec import Meta

from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.settings import Settings


class ListenSettings(Settings, frozen=True):
    """A recipe's `[listen]` table."""

    stride_seconds: Annotated[float, Meta(gt=0, le=60)] = 0.5
    smoothing_seconds: Annotated[float, Meta(ge=0, le=60)] = 1.0
    hysteresis: Annotated[float, Meta(ge=0, le=0.5)] = 0.1
    unsure_below: Annotated[float, Meta(ge=0, le=1)] | None = None  # None: as training chose
    dead_range: Annotated[int, Meta(ge=0, le=1000)] = 1
    clipping_level: Annotated[int, Meta(ge=1000, le=32_767)] = 32_000
    clipping_share: Annotated[float, Meta(gt=0, le=1)] = 0.02

    def stride_hops(self, hop: int) -> int:
        """Return the whole number of hops by which the window slides."""
        return max(1, round(self.stride_seconds * SAMPLE_RATE / hop))

    def threshold(self, trained: float) -> float:
        """Return the probability below which a decision is "unsure", given what training chose."""
        return trained if self.unsure_below is None else self.unsure_below
