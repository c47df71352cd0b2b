"""The windowed real FFT of sixteen frames at once, one frame in each vector lane.

A real transform of length 2M is a complex one of length M, here in place by decimation in
frequency, and a last pass that separates the even and odd samples' spectra. A complex array
holds element i's real part in vector 2i and its imaginary part in vector 2i + 1.
"""

import functools
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgeasc.dsp.lanes import load, store

Floats = NDArray[np.float32]


class FftPlan(NamedTuple):
    """The tables of one transform length."""

    radices: NDArray[np.int64]
    roots: Floats  # (M, 2): exp(-2πi j / M)
    sources: NDArray[np.int64]  # (bins, 2): where the passes leave elements k and M - k
    turns: Floats  # (bins, 2): exp(-2πi k / 2M)


@functools.cache
def plan_fft(n_fft: int) -> FftPlan:
    """Plan any length. An odd one is every second bin of a transform twice as long."""
    stride = 1 + n_fft % 2
    size = n_fft * stride // 2
    radices, rest = [], size
    while rest > 1:
        radices.append(4 if rest % 4 == 0 else next(p for p in range(2, rest + 1) if rest % p == 0))
        rest //= radices[-1]
    position = np.arange(size).reshape(radices).transpose().ravel()  # digit reversal
    bins = np.arange(n_fft // 2 + 1) * stride
    return FftPlan(
        np.array(radices, np.int64),
        _unit_circle(np.arange(size) / size),
        np.stack([position[bins % size], position[-bins % size]], axis=1),
        _unit_circle(bins / (2 * size)),
    )


def _unit_circle(turns: NDArray[np.floating]) -> Floats:
    return np.exp(-2j * np.pi * turns).astype(np.complex64).view(np.float32).reshape(-1, 2)


@njit(cache=True, nogil=True, error_model="numpy")
def windowed_fft(frames: Floats, window: Floats, plan: FftPlan, work: Floats, out: Floats) -> None:
    """Write twice the spectrum of `frames * window` to `out`.

    `frames` has 2M vectors and `window` 2M values; `work` has 4M vectors; `out` two per bin.
    """
    radices, roots, sources, turns = plan
    size = span = len(roots)
    for i in range(2 * size):
        store(work, i, load(frames, i) * window[i])
    for radix in radices:
        if radix == 4:
            _radix4_pass(work, roots, span)
        else:
            _any_radix_pass(work, roots, span, radix)
        span //= radix
    for k in range(len(sources)):
        a, b = 2 * sources[k, 0], 2 * sources[k, 1]
        ar, ai, br, bi = load(work, a), load(work, a + 1), load(work, b), load(work, b + 1)
        odd_re, odd_im = ai + bi, br - ar
        store(out, 2 * k, ar + br + (odd_re * turns[k, 0] - odd_im * turns[k, 1]))
        store(out, 2 * k + 1, ai - bi + (odd_re * turns[k, 1] + odd_im * turns[k, 0]))


@njit(error_model="numpy")
def _radix4_pass(z: Floats, roots: Floats, span: int) -> None:
    size, quarter = len(roots), span // 4
    gap = 2 * quarter
    for j in range(quarter):
        turn = j * (size // span)
        c1, s1 = roots[turn, 0], roots[turn, 1]
        c2, s2 = roots[2 * turn, 0], roots[2 * turn, 1]
        c3, s3 = roots[3 * turn, 0], roots[3 * turn, 1]
        a = 2 * j
        while a < 2 * size:
            b, c, d = a + gap, a + 2 * gap, a + 3 * gap
            ar, ai, br, bi = load(z, a), load(z, a + 1), load(z, b), load(z, b + 1)
            cr, ci, dr, di = load(z, c), load(z, c + 1), load(z, d), load(z, d + 1)
            pr, pi, qr, qi = ar + cr, ai + ci, ar - cr, ai - ci
            ur, ui, vr, vi = br + dr, bi + di, br - dr, bi - di
            br, bi, cr, ci, dr, di = qr + vi, qi - vr, pr - ur, pi - ui, qr - vi, qi + vr
            if j:
                br, bi = br * c1 - bi * s1, br * s1 + bi * c1
                cr, ci = cr * c2 - ci * s2, cr * s2 + ci * c2
                dr, di = dr * c3 - di * s3, dr * s3 + di * c3
            store(z, a, pr + ur)
            store(z, a + 1, pi + ui)
            store(z, b, br)
            store(z, b + 1, bi)
            store(z, c, cr)
            store(z, c + 1, ci)
            store(z, d, dr)
            store(z, d + 1, di)
            a += 2 * span


@njit(error_model="numpy")
def _any_radix_pass(z: Floats, roots: Floats, span: int, radix: int) -> None:
    """Do each butterfly as a plain DFT, from a copy in the upper half of `z`."""
    size, part = len(roots), span // radix
    copy = 2 * size
    for start in range(0, size, span):
        for j in range(part):
            for n in range(radix):
                store(z, copy + 2 * n, load(z, 2 * (start + j + n * part)))
                store(z, copy + 2 * n + 1, load(z, 2 * (start + j + n * part) + 1))
            for k in range(radix):
                turn = k * j * (size // span)
                re, im = load(z, copy), load(z, copy + 1)
                c, s = roots[turn, 0], roots[turn, 1]
                sum_re, sum_im = re * c - im * s, re * s + im * c
                for n in range(1, radix):
                    turn += k * (size // radix)
                    turn -= size if turn >= size else 0
                    re, im = load(z, copy + 2 * n), load(z, copy + 2 * n + 1)
                    c, s = roots[turn, 0], roots[turn, 1]
                    sum_re, sum_im = sum_re + (re * c - im * s), sum_im + (re * s + im * c)
                store(z, 2 * (start + j + k * part), sum_re)
                store(z, 2 * (start + j + k * part) + 1, sum_im)
