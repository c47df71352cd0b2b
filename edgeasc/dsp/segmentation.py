"""Choosing the best segments of a recording."""

import math
from typing import NamedTuple

import numpy as np
import soxr
from numpy.typing import ArrayLike

from edgeasc.dsp.concentration import Doubles, Sweep, energy_sweep, entropy_sweep
from edgeasc.dsp.settings import SegmentSettings, parse_method
from edgeasc.dsp.signals import Signal, as_rate, as_signal, blocks, extremes, level
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.settings import to_settings

_TIE = 1e-5  # scores this close differ by rounding, which must not decide
_FLOOR = 1e-4  # of the loudest window's energy: no further segment is cut from anything quieter


class Segment(NamedTuple):
    """Samples `start` to `stop`, and the score of the window that won (larger is better)."""

    start: int
    stop: int
    score: float


def best_segment(
    x: ArrayLike,
    *,
    sample_rate: float,
    seconds: float = 2.0,
    method: str = "renyi5",
    **options: object,
) -> Segment:
    """Return the best `seconds` of the mono signal `x`, or all of it if it is no longer.

    `method` is renyi5, renyi3 (or any order), jones-park, energy, random or renyi5-unnormalised.
    `options` are the other keys of `SegmentSettings`, such as `gate`, `centre` and `taper`. The
    choice is made at 16 kHz, and depends on neither gain nor DC offset.
    """
    return best_segments(x, sample_rate=sample_rate, seconds=seconds, method=method, **options)[0]


def best_segments(x: ArrayLike, *, sample_rate: float, **options: object) -> list[Segment]:
    """Return up to `count` segments that do not overlap, best first. See `best_segment`."""
    table = {name: np.asarray(value).tolist() for name, value in options.items()}
    settings = to_settings(table, SegmentSettings, source="best_segment")
    samples, sample_rate = as_signal(x), as_rate(sample_rate)
    if sample_rate == SAMPLE_RATE:
        return find_segments(samples, settings)
    levelled = level(samples, remove_mean=True)
    resampled = soxr.resample(levelled.read(0, len(samples)), sample_rate, SAMPLE_RATE)
    length = min(round(settings.seconds * sample_rate), len(samples))
    if levelled.constant or not resampled.size:
        return [Segment(0, length, 0.0)]
    found = find_segments(np.ldexp(resampled.astype(np.float64), levelled.exponent), settings)
    starts = (min(int(s.start * sample_rate / SAMPLE_RATE), len(samples) - length) for s in found)
    return [Segment(at, at + length, s.score) for at, s in zip(starts, found, strict=True)]


def find_segments(signal: Signal, settings: SegmentSettings) -> list[Segment]:
    """Return the best segments of 16 kHz audio, which is read in blocks.

    There is always one. Where there is nothing to choose, in silence or in a signal no longer
    than a segment, it is the start, with a score of 0.
    """
    if len(signal) <= settings.samples:
        extremes(signal)  # refuses NaN
        return [Segment(0, len(signal), 0.0)]
    return choose(sweep(signal, settings), settings, len(signal))


def sweep(signal: Signal, settings: SegmentSettings) -> Sweep:
    """Score the window that starts at every hop. A short signal has one window."""
    levelled = level(signal, remove_mean=True)
    length = min(settings.samples, len(signal))
    count = (len(signal) - length) // settings.hop + 1
    width = max(length // settings.hop, 1)
    if levelled.constant:
        return Sweep(np.full(count, -np.inf), np.full(count, -np.inf), None)
    if settings.method == "random":
        # Recordings draw differently, and each draws the same at any gain.
        opening = next(blocks(signal))
        rng = np.random.default_rng([settings.seed, int(opening.argmin()), int(opening.argmax())])
        return Sweep(rng.random(count), np.zeros(count), None)
    if criterion := parse_method(settings.method):
        swept = entropy_sweep(levelled, settings, criterion, width)
    else:
        swept = energy_sweep(levelled, settings.hop, width)
    return Sweep(swept.score[:count], swept.log_energy[:count], swept.log_weight)


def gated(log_energy: Doubles, gate: float) -> np.ndarray:
    """Tell which windows hold at least `gate` of the loudest one's energy."""
    return log_energy >= log_energy.max() + (math.log(gate) if gate else -math.inf)


def choose(swept: Sweep, settings: SegmentSettings, total: int) -> list[Segment]:
    """Take the best window that passes the gate, then the best that overlaps none taken, and so on.

    When no window that passes is left, the gate is set anew from the loudest that remains.
    """
    hop, length = settings.hop, min(settings.samples, total)
    step = max(round(settings.step_seconds * SAMPLE_RATE / hop), 1)
    scores, log_energy = swept.score[::step], swept.log_energy[::step]
    span = math.ceil(length / (hop * step))  # windows fewer steps apart than this overlap
    free = np.ones(len(scores), bool)
    audible = gated(log_energy, min(_FLOOR, settings.gate)) & np.isfinite(scores)
    candidates = np.full(len(scores), -np.inf)
    segments: list[Segment] = []
    while len(segments) < settings.count:
        if candidates.max() == -np.inf:
            left = free & audible
            if not left.any():
                break
            passing = left & gated(np.where(left, log_energy, -np.inf), settings.gate)
            candidates = np.where(passing, scores, -np.inf)
        winner = wanted = _best(candidates, span)
        if settings.centre and swept.log_weight is not None:
            weights = swept.log_weight[winner * step :][: max(length // hop, 1)]
            shift = (_centroid(weights) - length / hop / 2) / step
            wanted += math.floor(shift + 0.501)  # exact halves occur, and must round alike
        index = _slide(free, winner, wanted - winner)
        overlapping = slice(max(index - span + 1, 0), index + span)
        free[overlapping], candidates[overlapping] = False, -np.inf
        start = total - length if wanted > index == len(free) - 1 else index * step * hop
        segments.append(Segment(start, start + length, float(scores[winner])))
    return segments or [Segment(0, length, 0.0)]


def _best(scores: Doubles, span: int) -> int:
    """Return the middle of the first run of best scores, looking at most `span` ahead."""
    threshold = scores.max() - _TIE
    first = int(np.argmax(scores >= threshold))
    return first + (_leading(scores[first : first + span] >= threshold) - 1) // 2


def _centroid(log_weights: Doubles) -> float:
    weights = np.exp(log_weights - log_weights.max())
    return float(np.average(np.arange(len(weights)), weights=weights))


def _slide(free: np.ndarray, index: int, shift: int) -> int:
    """Move a window by `shift`, or until it meets a taken segment or an end."""
    ahead = free[index + 1 :] if shift > 0 else free[:index][::-1]
    return index + int(math.copysign(_leading(ahead[: abs(shift)]), shift))


def _leading(flags: np.ndarray) -> int:
    """Count the true values before the first false one."""
    return len(flags) if flags.all() else int(flags.argmin())
