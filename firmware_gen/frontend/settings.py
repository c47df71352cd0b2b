"""The front end's settings, and the sizes that follow from them."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings

SAMPLE_RATE = 16_000
MAX_FRAMES = 8192

Side = Annotated[int, Meta(ge=1, le=512)]


class FrontendSettings(Settings, frozen=True):
    """A recipe's `[frontend]` table: how 16 kHz samples become the network's input."""

    features: Literal["log-mel", "mfcc", "magnitude", "log-magnitude"] = "log-mel"
    window: Literal["hann", "hamming"] = "hann"
    window_length: Annotated[int, Meta(ge=64, le=1024)] = 512
    hop: Annotated[int, Meta(ge=16, le=SAMPLE_RATE)] = 512
    fft_size: Literal[256, 512, 1024] = 512
    remove_dc: bool = True
    floor_db: Annotated[float, Meta(ge=-130, le=-20)] = -110.0  # 0 dB is a full-scale sine
    # Of "log-mel" and "mfcc":
    bands: Annotated[int, Meta(ge=2, le=128)] = 40
    low_hz: Annotated[float, Meta(ge=0, le=SAMPLE_RATE // 2)] = 50.0
    high_hz: Annotated[float, Meta(ge=0, le=SAMPLE_RATE // 2)] = 8000.0
    coefficients: Annotated[int, Meta(ge=1, le=128)] = 13  # of "mfcc" alone
    # Of "magnitude" and "log-magnitude": (rows, columns)
    resize: tuple[Side, Side] | None = None

    def __post_init__(self) -> None:
        if self.window_length > self.fft_size:
            raise EdgeascError(
                f"`frontend.window_length` ({self.window_length}) is longer than "
                f"`frontend.fft_size` ({self.fft_size}). Shorten the window or lengthen the FFT."
            )
        if self.is_mel:
            self._check_bands()

    @property
    def is_mel(self) -> bool:
        """Tell whether the spectrum goes through mel bands."""
        return self.features in ("log-mel", "mfcc")

    @property
    def columns(self) -> int:
        """Return the number of features in a row."""
        if self.is_mel:
            return self.coefficients if self.features == "mfcc" else self.bands
        return self.resize[1] if self.resize else self.fft_size // 2 + 1

    def frames(self, samples: int) -> int:
        """Return how many whole frames a clip holds. Frame j starts at sample `j * hop`."""
        frames = 1 + (samples - self.window_length) // self.hop
        if not 1 <= frames <= MAX_FRAMES:
            raise EdgeascError(
                f"A clip of {samples:,} samples holds {max(frames, 0):,} frames, and the front end "
                f"takes 1 to {MAX_FRAMES:,}. Change `segment.seconds` or `frontend.hop`."
            )
        return frames

    def shape(self, samples: int) -> tuple[int, int]:
        """Return the (rows, columns) of a clip's features: time runs down the rows."""
        frames = self.frames(samples)
        return (self.resize[0] if self.resize else frames), self.columns

    def band_edges(self) -> list[float]:
        """Return the `bands + 2` corners of the mel triangles, in FFT bins (HTK's mel scale)."""
        low, high = (math.log1p(hz / 700) for hz in (self.low_hz, self.high_hz))
        mels = (low + (high - low) * i / (self.bands + 1) for i in range(self.bands + 2))
        # Rounding keeps an edge that falls on a bin there, whatever the maths library.
        return [round(700 * math.expm1(mel) * self.fft_size / SAMPLE_RATE, 9) for mel in mels]

    def _check_bands(self) -> None:
        if self.resize:
            raise EdgeascError(
                f"`frontend.resize` applies to magnitudes, not to {self.features}. "
                "Set it to false, and set the size with `frontend.hop` and `frontend.bands`."
            )
        if self.low_hz >= self.high_hz:
            raise EdgeascError("`frontend.low_hz` must be below `frontend.high_hz`.")
        if self.features == "mfcc" and self.coefficients > self.bands:
            raise EdgeascError("`frontend.coefficients` must not exceed `frontend.bands`.")
        edges = self.band_edges()
        if any(math.floor(low) + 1 >= high for low, high in zip(edges, edges[2:], strict=False)):
            raise EdgeascError(
                f"Some of the {self.bands} mel bands are too narrow to hold an FFT bin. Use fewer "
                "`frontend.bands`, a larger `frontend.fft_size` or wider band limits."
            )
