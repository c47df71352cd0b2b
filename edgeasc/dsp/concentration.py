"""How loud and how concentrated every window of a signal is, in time linear in its length.

Sums are kept as logarithms and never subtracted, so no order overflows, and a loud passage
cannot cancel a quiet one.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgeasc.dsp.reassignment import reassigned_blocks
from edgeasc.dsp.settings import Criterion, SegmentSettings
from edgeasc.dsp.signals import BLOCK_SAMPLES, Levelled

Doubles = NDArray[np.float64]

_NEAR_SHANNON = 1 + 1e-6  # order 1 is a limit, which this order meets to about six digits


class Sweep(NamedTuple):
    """A value for the window that starts at each frame, for the signal at its own gain."""

    score: Doubles  # larger is better; -inf for a window without energy
    log_energy: Doubles
    log_weight: Doubles | None  # per frame: log Σ S^α, for centring


def energy_sweep(signal: Levelled, hop: int, width: int) -> Sweep:
    """Score each window of `width` hops by its mean square, in dB relative to full scale."""
    length, size = (len(signal.signal) // hop + 1) * hop, max(BLOCK_SAMPLES // hop, 1) * hop
    spans = (signal.read(start, min(start + size, length)) for start in range(0, length, size))
    energy = [np.square(span, dtype=np.float64).reshape(-1, hop).sum(axis=1) for span in spans]
    with np.errstate(divide="ignore"):
        log_energy = sliding_log_sums(np.log(np.concatenate(energy)), width)
    log_energy += signal.exponent * math.log(4)
    return Sweep((log_energy - math.log(width * hop)) * (10 / math.log(10)), log_energy, None)


def entropy_sweep(
    signal: Levelled, settings: SegmentSettings, criterion: Criterion, width: int
) -> Sweep:
    """Score each window of `width` frames by minus its Rényi entropy, in bits.

    The entropy is log2(Σ P^α) / (1 − α), where P is the reassigned spectrogram S, divided by
    the window's Σ S if the criterion is normalised. The Jones-Parks ratio is 2^score at α = 2.
    """
    order = _NEAR_SHANNON if criterion.order == 1 else criterion.order
    moments = [_log_moments(block, order) for block in reassigned_blocks(signal, settings)]
    log_gain = signal.exponent * math.log(4)
    first, higher = np.concatenate(moments, axis=1) + np.array([[log_gain], [order * log_gain]])
    log_energy, log_moment = sliding_log_sums(first, width), sliding_log_sums(higher, width)
    empty = np.isneginf(log_energy)
    if criterion.normalised:
        log_moment -= order * np.where(empty, 0, log_energy)
    score = np.where(empty, -np.inf, log_moment / ((order - 1) * math.log(2)))
    return Sweep(score, log_energy, higher if criterion.normalised else None)


def sliding_log_sums(logs: Doubles, width: int) -> Doubles:
    """Return log Σ exp over each run of `width` values: one chunk's tail plus the next's head."""
    count = len(logs) - width + 1
    chunks = np.full((len(logs) // width + 1, width), -np.inf)
    chunks.ravel()[: len(logs)] = logs
    tails = np.logaddexp.accumulate(chunks[:, ::-1], axis=1)[:, ::-1].ravel()
    heads = np.full_like(chunks, -np.inf)
    np.logaddexp.accumulate(chunks[:, :-1], axis=1, out=heads[:, 1:])
    return np.logaddexp(tails[:count], heads.ravel()[width : width + count])


@njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _log_moments(block: NDArray[np.float32], order: float) -> Doubles:
    """Return log Σ S and log Σ S^order of each frame."""
    out = np.full((2, len(block)), -np.inf)
    whole = int(order)
    for j in range(len(block)):
        frame = block[j]
        total = moment = 0.0
        if whole == order and whole <= 6:  # a float32's sixth power always fits a float64
            scale = 1.0
            for k in range(len(frame)):
                s = np.float64(frame[k])
                square = s * s
                total += s
                moment += (
                    (s if whole & 1 else 1.0)
                    * (square if whole & 2 else 1.0)
                    * (square * square if whole & 4 else 1.0)
                )
        else:
            scale = 0.0
            for k in range(len(frame)):
                scale = max(scale, np.float64(frame[k]))
            for k in range(len(frame)):
                if frame[k] > 0:
                    total += frame[k]
                    moment += (frame[k] / scale) ** order
        if total > 0:
            out[0, j] = math.log(total)
            out[1, j] = math.log(moment) + order * math.log(scale)
    return out
