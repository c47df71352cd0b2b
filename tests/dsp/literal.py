"""The paper's equations as written, in float64, sharing no code with the package."""

import math

import numpy as np
from numpy.polynomial.hermite import Hermite
from scipy.signal.windows import dpss


def hermite_tapers(length, count):
    """Yield each Hermite function and its derivative per sample."""
    du = 12 / (length - 1)
    u = (np.arange(length) - length // 2) * du
    for k in range(count):
        polynomial = Hermite.basis(k)
        bell = np.exp(-(u**2) / 2) * math.sqrt(du / (2**k * math.factorial(k) * math.sqrt(math.pi)))
        yield polynomial(u) * bell, (polynomial.deriv()(u) - u * polynomial(u)) * bell * du


def tapered_spectra(x, window, n_fft, hop):
    length = len(window)
    padded = np.concatenate([np.zeros(length // 2), x, np.zeros(length)])
    frames = [padded[start : start + length] for start in range(0, len(x) + 1, hop)]
    return np.fft.rfft(np.array(frames) * window, n_fft)


def reassigned(x, n_fft=512, window_length=511, hop=128, tapers=6, taper="hermite"):
    """Equations 4 to 6, with three transforms for each taper."""
    if taper == "hermite":
        family = hermite_tapers(window_length, tapers)
    else:
        family = ((h, np.gradient(h)) for h in dpss(window_length, tapers + 1, tapers))
    time = np.arange(window_length) - window_length // 2
    out = np.zeros((1 + len(x) // hop, n_fft // 2 + 1))
    frame, column = np.indices(out.shape)
    for h, slope in family:
        f_h, f_g, f_m = (tapered_spectra(x, w, n_fft, hop) for w in (h, time * h, slope))
        divisor = np.where(f_h == 0, 1, f_h)
        t = frame + (f_g / divisor).real / hop
        f = column - (f_m / divisor).imag / (2 * np.pi) * n_fft
        cell = [
            np.clip(np.rint(v), 0, n - 1).astype(int)
            for v, n in zip((t, f), out.shape, strict=True)
        ]
        np.add.at(out, tuple(cell), np.abs(f_h) ** 2 / tapers)
    return out


def renyi(block, order, normalised=True):
    """Equation 8, in bits."""
    p = block / block.sum() if normalised else block
    if order == 1:
        return -np.sum(p[p > 0] * np.log2(p[p > 0]))
    return np.log2(np.sum(p**order)) / (1 - order)


def jones_park(block):
    """Equation 7."""
    return np.sum(block**2) / np.sum(block) ** 2
