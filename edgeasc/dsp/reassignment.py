"""The multitaper-reassigned spectrogram (Xiao and Flandrin, 2007)."""

import functools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike, NDArray

from edgeasc.dsp.lane_fft import FftPlan, Floats, plan_fft, windowed_fft
from edgeasc.dsp.lanes import LANES, clamp, load, store, store_cells, vectors
from edgeasc.dsp.settings import SegmentSettings, Taper
from edgeasc.dsp.signals import Levelled, as_signal, level
from edgeasc.dsp.tapers import dpss_bank, hermite_bank
from firmware_gen.errors import EdgeascError
from firmware_gen.settings import to_settings

REACH_WINDOWS = 4  # energy moves at most this many window lengths in time
_BLOCK_FRAMES = 16 * LANES  # few enough for the block to stay in cache
_MAX_EXPONENT = 480  # of a sample whose square, summed over a window, still fits a float64


class _Plan(NamedTuple):
    fft: FftPlan
    windows: Floats  # scaled so that squared spectra add up to the mean over the tapers
    rows: NDArray[np.int64]  # see TaperBank
    weights: Floats  # (tapers, 4): TaperBank's `timed` in frames, then its `slope` in bins
    length: int
    hop: int
    reach: int  # in frames


class _Workspace(NamedTuple):
    frames: Floats
    fft: Floats
    spectra: Floats
    power: Floats
    cells: NDArray[np.uint32]
    lane_rows: Floats


def reassigned_spectrogram(
    x: ArrayLike,
    *,
    n_fft: int = 512,
    window_length: int = 511,
    hop: int = 128,
    tapers: int = 6,
    taper: Taper = "hermite",
) -> NDArray[np.float64]:
    """Return the mean over `tapers` unit-energy tapers h of the reassigned spectrogram of `x`.

    With F the short-time Fourier transform, the energy |F_h|² at (t, f) moves to the cell nearest

        (t + Re(F_th / F_h), f − Im(F_h' / F_h) / 2π).

    The shape is `(1 + len(x) // hop, n_fft // 2 + 1)`, frame j is centred on sample `j * hop`,
    and the signal is zero beyond its ends. Energy is kept: what would leave the array stops at
    its edge. Spectra are computed in float32 after an exact rescaling, so any gain is safe.
    `taper` is "hermite" (K + 1 FFTs a frame) or "dpss" (3K).
    """
    sizes = {"n_fft": n_fft, "window_length": window_length, "hop": hop, "tapers": tapers}
    table = {name: np.asarray(size).item() for name, size in sizes.items()} | {"taper": taper}
    settings = to_settings(table, SegmentSettings, source="reassigned_spectrogram")
    signal = level(as_signal(x), remove_mean=False)
    if signal.exponent > _MAX_EXPONENT:
        raise EdgeascError("The signal's energy is too large for a float64. Scale it down.")
    out = np.empty((1 + len(signal.signal) // settings.hop, settings.n_fft // 2 + 1))
    gain, done = np.float64(4.0**signal.exponent), 0
    for block in reassigned_blocks(signal, settings):
        np.multiply(block, gain, out=out[done : done + len(block)])
        done += len(block)
    return out


def reassigned_blocks(signal: Levelled, settings: SegmentSettings) -> Iterator[Floats]:
    """Yield the spectrogram's frames in order, in blocks. Each is valid until the next."""
    plan = _plan(
        settings.n_fft, settings.window_length, settings.hop, settings.tapers, settings.taper
    )
    frames, bins = 1 + len(signal.signal) // plan.hop, len(plan.fft.sources)
    padded = plan.windows.shape[1]
    space = _Workspace(
        frames=vectors(padded),
        fft=vectors(2 * padded),
        spectra=vectors(len(plan.windows), 2 * bins),
        power=vectors(bins).ravel(),
        cells=vectors(bins, dtype=np.uint32).ravel(),
        lane_rows=np.arange(LANES, dtype=np.float32),
    )
    # The canvas has a margin on each side for energy that crosses into a neighbouring block.
    size, margins = max(_BLOCK_FRAMES, 2 * plan.reach), 2 * plan.reach
    canvas = np.zeros((size + margins, bins), np.float32)
    for first in range(0, frames, size):
        count = min(size, frames - first)
        start = first * plan.hop - plan.length // 2
        samples = signal.read(start, start + (count - 1) * plan.hop + plan.length)
        low, high = max(plan.reach - first, 0), min(plan.reach + frames - first, len(canvas))
        _reassign(samples, count, plan, space, canvas.ravel(), low, high - 1)
        yield canvas[low : high if first + count == frames else size]
        canvas[:margins] = canvas[size:]
        canvas[margins:] = 0


@functools.lru_cache(maxsize=8)
def _plan(n_fft: int, length: int, hop: int, tapers: int, taper: Taper) -> _Plan:
    if 2 * (tapers + 1) >= length:
        raise EdgeascError(f"{tapers} tapers need a window of over {2 * (tapers + 1)} samples.")
    bank = (hermite_bank if taper == "hermite" else dpss_bank)(length, tapers)
    fft = plan_fft(n_fft)
    windows = np.zeros((len(bank.windows), 2 * len(fft.roots)), np.float32)
    windows[:, :length] = bank.windows / (2 * math.sqrt(tapers))
    weights = np.hstack([bank.timed / hop, bank.slope * n_fft / (2 * np.pi)]).astype(np.float32)
    reach = math.ceil(REACH_WINDOWS * length / hop)
    return _Plan(fft, windows, bank.rows, weights, length, hop, reach)


@njit(cache=True, nogil=True, error_model="numpy")
def _reassign(
    samples: Floats, count: int, plan: _Plan, space: _Workspace, canvas: Floats, low: int, high: int
) -> None:
    """Add `count` frames' energy to the flat canvas, between its rows `low` and `high`."""
    frames, power, cells = space.frames, space.power, space.cells
    for first in range(0, count, LANES):
        for lane in range(LANES):
            live = first + lane < count
            frame = samples[(first + lane) * plan.hop :]
            for i in range(plan.length):
                frames[i, lane] = frame[i] if live else 0
        for row in range(len(plan.windows)):
            windowed_fft(frames, plan.windows[row], plan.fft, space.fft, space.spectra[row])
        for taper in range(len(plan.rows)):
            _locate(plan, space, taper, first, low, high)
            for i in range(len(cells)):
                canvas[cells[i]] += power[i]


@njit(error_model="numpy")
def _locate(plan: _Plan, space: _Workspace, taper: int, first: int, low: int, high: int) -> None:
    """Find one taper's energy in each bin of sixteen frames, and the cell that it moves to."""
    f32 = np.float32
    spectra, rows, weights = space.spectra, plan.rows[taper], plan.weights[taper]
    h, a, b = spectra[rows[0]], spectra[rows[1]], spectra[rows[2]]
    time_a, time_b, slope_a, slope_b = weights[0], weights[1], weights[2], weights[3]
    bins, reach = len(h) // 2, f32(plan.reach)
    own_row = load(space.lane_rows, 0) + f32(first + plan.reach + 0.5)  # truncation then rounds
    for k in range(bins):
        hr, hi = load(h, 2 * k), load(h, 2 * k + 1)
        ar, ai, br, bi = load(a, 2 * k), load(a, 2 * k + 1), load(b, 2 * k), load(b, 2 * k + 1)
        power = hr * hr + hi * hi
        inverse = f32(1) / (power + f32(1e-37))
        delay = ((ar * hr + ai * hi) * time_a + (br * hr + bi * hi) * time_b) * inverse
        detune = ((ai * hr - ar * hi) * slope_a + (bi * hr - br * hi) * slope_b) * inverse
        row = clamp(own_row + clamp(delay, -reach, reach), f32(low), f32(high))
        column = clamp(f32(k + 0.5) - detune, f32(0), f32(bins - 1))
        store(space.power, k, power)
        store_cells(space.cells, k, row, column, f32(bins))
