"""Signals that may be too long for memory, read in blocks and freed of their gain."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_gen.errors import EdgeascError

BLOCK_SAMPLES = 1 << 20


class Signal(Protocol):
    """Mono samples that can be sliced: an array, or a recording kept on disk."""

    def __len__(self) -> int: ...

    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...


def as_signal(x: ArrayLike) -> NDArray[np.floating]:
    """Return `x` as a one-dimensional float array, or refuse it."""
    try:
        samples = np.asarray(x)
    except ValueError:  # ragged, like the (samples, rate) that audio libraries return
        raise EdgeascError("Expected mono samples alone, as one sequence of numbers.") from None
    if samples.ndim != 1 or samples.dtype.kind not in "fiu" or not samples.size:
        raise EdgeascError(
            f"Expected real mono samples, not an array of {samples.dtype} with shape "
            f"{samples.shape}. Pass one non-empty channel, or the mean of the channels."
        )
    return samples if samples.dtype == np.float32 else samples.astype(np.float64, copy=False)


def as_rate(sample_rate: float) -> float:
    """Return a sample rate as a plain float, or refuse it."""
    rate = np.asarray(sample_rate)
    if rate.ndim or rate.dtype.kind not in "fiu" or not 100 <= float(rate) <= 1e6:
        raise EdgeascError(
            f"{sample_rate!r} is no sample rate. Give it in hertz, 100 to 1,000,000."
        )
    return float(rate)


def blocks(signal: Signal) -> Iterator[NDArray[Any]]:
    """Yield the signal in pieces of bounded size."""
    for start in range(0, len(signal), BLOCK_SAMPLES):
        yield signal[start : start + BLOCK_SAMPLES]


def extremes(signal: Signal) -> tuple[float, float]:
    """Return the lowest and the highest sample, refusing NaN and infinity."""
    found = np.array([(block.min(), block.max()) for block in blocks(signal)])
    if not np.isfinite(found).all():
        raise EdgeascError("The signal holds NaN or infinity. Replace those samples.")
    return float(found.min()), float(found.max())


class Levelled(NamedTuple):
    """A signal seen as `samples / 2**exponent - offset`, in which no power over- or underflows."""

    signal: Signal
    exponent: int
    offset: float
    constant: bool

    def read(self, start: int, stop: int) -> NDArray[np.float32]:
        """Return a span, with zeros where it lies outside the signal."""
        out = np.zeros(stop - start, np.float32)
        inside = _scaled(self.signal[max(start, 0) : max(stop, 0)], self.exponent)
        first = max(-start, 0)
        np.subtract(inside, self.offset, out=out[first : first + len(inside)], casting="same_kind")
        return out


def level(signal: Signal, *, remove_mean: bool) -> Levelled:
    """Scale a signal by a power of two, which is exact, to a peak between 1/2 and 1."""
    low, high = extremes(signal)
    exponent = math.frexp(max(-low, high))[1]
    sums = (_scaled(block, exponent).sum(dtype=np.float64) for block in blocks(signal))
    offset = float(sum(sums)) / len(signal) if remove_mean else 0.0
    return Levelled(signal, exponent, offset, constant=low == high)


def _scaled(samples: NDArray[np.floating], exponent: int) -> NDArray[np.floating]:
    # Multiplying is faster than ldexp, but the factor must itself be a float32.
    return samples * 2.0**-exponent if abs(exponent) < 120 else np.ldexp(samples, -exponent)
