"""The Morlet scalogram, computed through the FFT.

A wavelet passes a narrow band, so the magnitude of its output changes slowly. Folding the band
onto a short spectrum and inverting that gives exact values of the transform on a coarse grid,
and a frame's mean is an integral over that grid.
"""

import functools
import math
import numbers
from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np
import scipy.fft
from numpy.typing import ArrayLike, NDArray

from edgeasc.dsp.signals import as_rate, as_signal, level
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE

W0 = 6.0
LOWEST_HZ = 30.0
HIGHEST_HZ = 7640.0

_REACH = 4.5  # standard deviations of a wavelet that are kept, in time and in frequency
_POINTS_PER_CYCLE = 0.9  # of a wavelet's centre frequency
_POINTS_PER_FRAME = 6
_BATCH = 4  # transforms that SciPy does at once, in the lanes of one vector register
_LONGEST_CACHED = 1 << 19  # samples; longer signals make their filters as they go
_MAX_EXPONENT = 124  # of a sample whose magnitudes still fit a float32


class _Batch(NamedTuple):
    """Neighbouring scales, and the grid of evenly spaced times that they share."""

    first_bins: NDArray[np.intp]
    gains: NDArray[np.float32]  # (scales, bins): from each scale's first bin on
    points: int
    nearest: NDArray[np.intp]  # the point nearest to each edge of a frame
    weights: NDArray[np.float32]  # (edges, 3): of the points before, at and after the nearest


def scale_frequencies(scales: int = 96, *, sample_rate: float = SAMPLE_RATE) -> NDArray[np.float64]:
    """Return the centre frequency of each of the scalogram's columns, in hertz."""
    return np.geomspace(LOWEST_HZ, HIGHEST_HZ * min(1, sample_rate / SAMPLE_RATE), scales)


def scalogram(
    x: ArrayLike, *, sample_rate: float, scales: int = 96, frames: int = 320
) -> NDArray[np.float32]:
    """Return the mean magnitude of a signal's Morlet wavelet transform, as (frames, scales).

    The wavelet centred on f has the gain 2 exp(-(6 (v / f - 1))^2 / 2) at frequencies v between
    zero and half the sample rate, so a sine of amplitude A reads A in its own column. Columns run
    geometrically from 30 Hz to 7,640 Hz, or below a rate of 16 kHz to the same share of the rate.
    Of n samples, frame j holds those from j * n // frames up to the next frame's first. The
    signal is taken as zero beyond its ends.
    """
    signal, sample_rate = as_signal(x), as_rate(sample_rate)
    scales, frames = _sizes(len(signal), scales, frames)
    length = _padded_length(len(signal), sample_rate)
    levelled = level(signal, remove_mean=False)
    if levelled.exponent > _MAX_EXPONENT:
        raise EdgeascError("The signal is too large for a float32 scalogram. Scale it down.")
    spectrum = scipy.fft.rfft(levelled.read(0, length))
    plan = _cached_plan if len(signal) <= _LONGEST_CACHED else _plan
    # Little of it is touched. While one block is this much larger than SciPy's own, malloc
    # keeps their pages between transforms; faulting them in again would double the time.
    scratch = np.empty(2 * _BATCH * length, np.complex64)
    sums = np.empty((frames, scales), np.float32)
    for index, batch in enumerate(plan(len(signal), sample_rate, scales, frames)):
        folded = scratch[: len(batch.gains) * batch.points].reshape(-1, batch.points)
        _fold(spectrum.view(np.float32), batch.first_bins, batch.gains, folded.view(np.float32))
        values = scipy.fft.ifft(folded, overwrite_x=True)
        _integrate(values.view(np.float32), batch.nearest, batch.weights, sums, index * _BATCH)
    sums /= np.diff(_edges(len(signal), frames)).astype(np.float32)[:, None]
    return np.ldexp(sums, levelled.exponent)


@numba.njit(cache=True, nogil=True, fastmath=True)
def _fold(
    spectrum: NDArray[np.float32],
    first_bins: NDArray[np.intp],
    gains: NDArray[np.float32],
    folded: NDArray[np.float32],
) -> None:
    """Wrap each scale's band around its row. Shifting a band changes only the result's phase."""
    points = folded.shape[1] // 2
    for row in range(len(gains)):
        out = folded[row]
        out[:] = 0
        bins = min(gains.shape[1], len(spectrum) // 2 - first_bins[row])
        for start in range(0, bins, points):
            band, gain = spectrum[2 * (first_bins[row] + start) :], gains[row, start:]
            for k in range(min(points, bins - start)):
                out[2 * k] += band[2 * k] * gain[k]
                out[2 * k + 1] += band[2 * k + 1] * gain[k]


@numba.njit(cache=True, nogil=True, fastmath=True)
def _integrate(
    values: NDArray[np.float32],
    nearest: NDArray[np.intp],
    weights: NDArray[np.float32],
    sums: NDArray[np.float32],
    first_column: int,
) -> None:
    """Integrate the magnitude of each row over each frame, in units of the grid's step."""
    magnitude = np.empty(values.shape[1] // 2, np.float32)
    for row in range(len(values)):
        parts = values[row]
        for k in range(len(magnitude)):
            magnitude[k] = np.sqrt(parts[2 * k] ** 2 + parts[2 * k + 1] ** 2)
        opening = np.float32(0)
        for edge, k in enumerate(nearest):
            total = closing = (
                weights[edge, 0] * magnitude[k - 1]
                + weights[edge, 1] * magnitude[k]
                + weights[edge, 2] * magnitude[k + 1]
            )
            if edge:
                inside = magnitude[nearest[edge - 1] : k]
                for i in range(len(inside)):
                    total += inside[i]
                sums[edge - 1, first_column + row] = max(total - opening, 0)
            opening = closing


def _sizes(samples: int, scales: int, frames: int) -> tuple[int, int]:
    whole = all(isinstance(size, numbers.Integral) for size in (scales, frames))
    if not (whole and scales >= 1 and 1 <= frames <= samples):
        raise EdgeascError(
            f"A scalogram of {samples} samples cannot have {scales} scales and {frames} frames. "
            "Ask for a whole number of each, at least one, and no more frames than samples."
        )
    return int(scales), int(frames)


def _edges(samples: int, frames: int) -> NDArray[np.int64]:
    return np.arange(frames + 1, dtype=np.int64) * samples // frames


def _padded_length(samples: int, sample_rate: float) -> int:
    """Leave room for the longest wavelet, so that the signal's ends do not meet."""
    tail = math.ceil(_REACH * W0 / (2 * math.pi * LOWEST_HZ) * sample_rate)
    return scipy.fft.next_fast_len(samples + tail, real=True)


def _plan(samples: int, sample_rate: float, scales: int, frames: int) -> Iterator[_Batch]:
    length = _padded_length(samples, sample_rate)
    centres = scale_frequencies(scales, sample_rate=sample_rate) * length / sample_rate  # in bins
    edges = _edges(samples, frames)
    least = _POINTS_PER_FRAME * length / (samples // frames)
    for group in np.split(centres, range(_BATCH, scales, _BATCH)):
        points = min(_fast_length(max(group[-1] * _POINTS_PER_CYCLE, least)), length)
        yield _Batch(*_bands(group, length), points, *_edge_weights(edges, points, length))


@functools.lru_cache(maxsize=4)
def _cached_plan(samples: int, sample_rate: float, scales: int, frames: int) -> list[_Batch]:
    return list(_plan(samples, sample_rate, scales, frames))


def _fast_length(least: float) -> int:
    """Round up to 4, 5 or 6 times a power of two."""
    return min(k << max(0, math.ceil(math.log2(least / k))) for k in (4, 5, 6))


def _bands(
    centres: NDArray[np.float64], length: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Return each wavelet's first bin and its gains from there on."""
    first = np.ceil(centres * (1 - _REACH / W0)).astype(np.intp)
    count = math.ceil(min(2 * _REACH / W0 * centres[-1], length / 2 - first[0])) + 1
    bins = first[:, None] + np.arange(count)
    deviations = (W0 * (bins / centres[:, None] - 1)).astype(np.float32)
    gains = 2 * np.exp(-0.5 * np.minimum(deviations**2, 50))  # the floor keeps denormals out
    gains[2 * bins == length] /= 2  # this bin is also its own negative frequency
    return first, gains


def _edge_weights(
    edges: NDArray[np.int64], points: int, length: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Weigh the points around each edge so that sums between edges become integrals.

    The weights are the Euler-Maclaurin end correction at the nearest point, plus the integral of
    a parabola from there to the edge. A grid that has every sample needs neither.
    """
    if points == length:
        return edges, np.zeros((len(edges), 3), np.float32)
    position = (edges - 0.5) * points / length
    nearest = np.rint(position).astype(np.intp)
    u = position - nearest
    slope, bend = u**2 / 4 - 1 / 24, u**3 / 6
    weights = np.column_stack([bend - slope, 0.5 + u - 2 * bend, bend + slope])
    return nearest, weights.astype(np.float32)
