"""The constants of the C front end, worked out from its settings. See `c/frontend/types.h`."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_gen.frontend.settings import FrontendSettings

Integers = NDArray[np.int64]

_FULL_SCALE = 32_768
_DB_PER_COUNT = 10 * math.log10(2) / 65_536
_NEGLIGIBLE_DRIFT = 4  # in Q15: 78 dB below the drift's peak


@dataclass(frozen=True)
class Trend:
    """How to measure a frame's offset and drift, and what they add to each bin."""

    spectra: Integers  # (bins, offset or drift, re or im)
    drift_bin: int
    drift_axis: Integers  # the direction in that bin which an offset does not move


@dataclass(frozen=True)
class Tables:
    """What `c/frontend/tables.j2` writes out. A table that the settings do not use is None."""

    frame_samples: int
    shift: int
    floor: int
    full_scale: int
    unit: float  # the value of one count of a feature
    window: Integers
    radix4: Integers
    radix2: Integers | None
    unpair: Integers
    trend: Trend | None
    first_bin: int
    segments: Integers | None
    cosines: Integers | None
    column_taps: Integers | None
    curve: Integers


def make_tables(settings: FrontendSettings) -> Tables:
    """Work out every constant of a front end."""
    size = settings.fft_size
    window = _window(settings)
    frame_samples = size // 2 if settings.window_length <= size // 2 else size
    first_bin, segments = _segments(settings) if settings.is_mel else (0, None)
    halvings = {256: 3, 512: 3, 1024: 4}[size]  # one in each pass that has twiddles
    fraction_bits = _fraction_bits(settings, window, segments)
    sine_power = (_FULL_SCALE * window.sum() / 2 * 2**fraction_bits) ** 2
    unit = {
        "magnitude": 1 / (_FULL_SCALE * 2**fraction_bits),
        "mfcc": 2 * _DB_PER_COUNT,  # the Q15 cosines act at half their value
    }.get(settings.features, _DB_PER_COUNT)

    half_turn = 2 * np.pi * np.arange(size // 4) / (size // 2)
    return Tables(
        frame_samples=frame_samples,
        shift=15 - halvings - fraction_bits,
        floor=max(1, round(sine_power * 10 ** (settings.floor_db / 10))),
        full_scale=round(math.log2(sine_power) * 65_536),
        unit=unit,
        window=_weights(window, legs=[0, 2, 1, 3] if frame_samples == size else [0, 1]),
        radix4=np.concatenate([_twiddles(n) for n in (4, 16, 64) if 8 * n <= size]),
        radix2=None if size == 512 else _pairs(-np.exp(1j * half_turn)),
        unpair=_pairs(np.exp(0.5j * half_turn[1:])),
        trend=_trend(window) if settings.remove_dc else None,
        first_bin=first_bin,
        segments=segments,
        cosines=_cosines(settings) if settings.features == "mfcc" else None,
        column_taps=resize_taps(size // 2 + 1, settings.resize[1]) if settings.resize else None,
        curve=_curve(logarithmic=settings.features != "magnitude"),
    )


def resize_taps(inputs: int, outputs: int) -> Integers:
    """Return (low, high, Q15 weight) rows of a bilinear resize with half-pixel centres."""
    positions = np.clip((np.arange(outputs) + 0.5) * inputs / outputs - 0.5, 0, inputs - 1)
    low, weight = np.divmod(np.round(positions * 32_768).astype(np.int64), 32_768)
    return np.stack([low, low + (weight > 0), weight], axis=1)


def _q15(values: ArrayLike) -> Integers:
    return np.clip(np.round(np.multiply(values, 32_768)), -32_768, 32_767).astype(np.int64)


def _pairs(values: NDArray[np.complexfloating]) -> Integers:
    return _q15(np.stack([values.real, values.imag], axis=-1))


def _window(settings: FrontendSettings) -> NDArray[np.float64]:
    """Return the periodic window as the C holds it, padded with zeros to the FFT's size."""
    length, mean = settings.window_length, {"hann": 0.5, "hamming": 0.54}[settings.window]
    window = mean - (1 - mean) * np.cos(2 * np.pi * np.arange(length) / length)
    return np.pad(_q15(-window) / -32_768, (0, settings.fft_size - length))


def _weights(window: NDArray[np.float64], *, legs: list[int]) -> Integers:
    """Return the `fe_weights` rows."""
    count = len(window) // 8
    pairs = _q15(-window).reshape(4, count, 2)
    bit_reversed = [int(f"{i:0{count.bit_length() - 1}b}"[::-1], 2) for i in range(count)]
    return np.column_stack([*pairs[legs], 8 * np.diff(bit_reversed, append=count - 1)])


def _fraction_bits(
    settings: FrontendSettings, window: NDArray[np.float64], segments: Integers | None
) -> int:
    """Return the most bits below a sample's LSB with which no input overflows the spectrum."""
    peak = _FULL_SCALE * (2 if settings.remove_dc else 1)  # the line taken off can add to a sample
    bits = 29.9 - math.log2(peak * window.sum())
    if segments is not None:
        power = peak**2 * (window**2).sum() * len(window) / 2  # of all bins, by Parseval
        bits = min(bits, (63.9 - math.log2(power * segments[:, 0].max())) / 2)
    return math.floor(bits)


def _twiddles(length: int) -> Integers:
    """Return the `fe_twiddles` of the pass that joins four transforms of `length` points."""
    angle = 2 * np.pi * np.arange(length)[::-1] / (4 * length)
    (u1, u2, u3), (s1, s2, s3) = -np.cos(k := np.outer([1, 2, 3], angle)), np.sin(k)
    return _q15(np.stack([u3, -s3, s3, s1, u1, -s1, u2, -s2], axis=1))


def _trend(window: NDArray[np.float64]) -> Trend:
    time = np.arange(len(window))
    offset = np.fft.rfft(window) / window.sum()
    drift = np.fft.rfft(window * (time - np.average(time, weights=window)))
    drift_bin = int(np.abs(drift).argmax())
    axis = 1j * offset[drift_bin] / abs(offset[drift_bin])
    drift /= (drift[drift_bin] * axis.conjugate()).real
    spectra = _pairs(-np.stack([offset, drift], axis=1))
    matters = spectra[:, 0].any(axis=1) | (np.abs(spectra[:, 1]).max(axis=1) > _NEGLIGIBLE_DRIFT)
    return Trend(spectra[: np.flatnonzero(matters)[-1] + 1], drift_bin, _pairs(np.array(axis)))


def _segments(settings: FrontendSettings) -> tuple[int, Integers]:
    """Return the first bin above the lower band limit, and the `fe_segment` rows from there."""
    edges = settings.band_edges()
    rows = []
    for low, high in pairwise(edges):
        bins = math.floor(high) - math.floor(low)
        # Rounding down keeps the lower band's share of a bin from passing 1.
        shares = np.floor(np.array([1, high % 1]) / (high - low) * 65_536)
        rows.append([bins, *np.minimum(shares, 65_535) * 65_536])
    return math.floor(edges[0]) + 1, np.array(rows, np.int64)


def _cosines(settings: FrontendSettings) -> Integers:
    phases = np.outer(np.arange(settings.coefficients), np.arange(settings.bands) + 0.5)
    cosines = np.cos(np.pi * phases / settings.bands) * math.sqrt(2 / settings.bands)
    cosines[0] /= math.sqrt(2)
    return _q15(cosines.ravel())


def _curve(*, logarithmic: bool) -> Integers:
    octave = np.linspace(1, 2, 33)
    curve = np.log2(octave) if logarithmic else np.sqrt([*octave[:-1], *2 * octave])
    return np.round(curve * 65_536).astype(np.int64)
