"""How a recording's best segments are chosen."""

import re
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.settings import Settings

METHODS = ("renyi5", "renyi3", "jones-park", "energy", "random", "renyi5-unnormalised")
MAX_ORDER = 100

Taper = Literal["hermite", "dpss"]


class Criterion(NamedTuple):
    """A Rényi entropy: its order, and whether each window is first scaled to unit energy."""

    order: float
    normalised: bool


def parse_method(method: str) -> Criterion | None:
    """Return the entropy that a method minimises, or None for `energy` and `random`."""
    if method in ("energy", "random"):
        return None
    if method == "jones-park":
        return Criterion(2.0, normalised=True)
    if match := re.fullmatch(r"renyi(\d+(?:\.\d+)?)(-unnormalised)?", method):
        order, normalised = float(match[1]), not match[2]
        if 0 < order <= MAX_ORDER and (normalised or order != 1):
            return Criterion(order, normalised)
    raise EdgeascError(
        f"There is no method {method!r}. Choose one of: {', '.join(METHODS)}. "
        f"A Rényi order may be any number above 0 and up to {MAX_ORDER}, as in renyi2.5 "
        "(but not 1 when unnormalised)."
    )


class SegmentSettings(Settings, frozen=True):
    """A recipe's `[segment]` table."""

    method: str = "renyi5"
    seconds: Annotated[float, Meta(ge=0.01, le=600)] = 2.0
    step_seconds: Annotated[float, Meta(gt=0, le=3600)] = 0.008  # rounded to whole hops
    count: Annotated[int, Meta(ge=1)] = 1  # at most this many segments of one recording
    gate: Annotated[float, Meta(ge=0, le=1)] = 0.2  # of the loudest window's energy
    centre: bool = True
    seed: Annotated[int, Meta(ge=0)] = 0  # for `random`
    taper: Taper = "hermite"
    tapers: Annotated[int, Meta(ge=1, le=32)] = 6
    window_length: Annotated[int, Meta(ge=8, le=65536)] = 511
    n_fft: Annotated[int, Meta(ge=8, le=65536)] = 512
    hop: Annotated[int, Meta(ge=1, le=65536)] = 128

    def __post_init__(self) -> None:
        parse_method(self.method)
        if self.window_length > self.n_fft:
            raise EdgeascError("`window_length` must not exceed `n_fft`.")

    @property
    def samples(self) -> int:
        """The length of a segment at 16 kHz."""
        return round(self.seconds * SAMPLE_RATE)
