"""The scalogram against ssqueezepy's wavelet transform, on one thread."""

import os

import numpy as np
import scipy.fft
from tabulate import tabulate

from benchmarks.timing import best_seconds
from edgeasc.dsp.scalogram import W0, scale_frequencies, scalogram

RATE = 16000
FRAMES_PER_SECOND = 64


def pooled(transform, frames):
    return np.abs(transform).reshape(len(transform), frames, -1).mean(axis=2).T


def full_rate(x, frames):
    """The same transform with every sample of every scale, in double precision."""
    length = scipy.fft.next_fast_len(len(x) + RATE)
    spectrum = scipy.fft.fft(x.astype(float), length)
    hertz = scipy.fft.fftfreq(length, 1 / RATE)
    gains = (2 * np.exp(-0.5 * (W0 * (hertz / f - 1)) ** 2) for f in scale_frequencies())
    rows = (scipy.fft.ifft(spectrum * gain * (hertz > 0))[None, : len(x)] for gain in gains)
    return np.hstack([pooled(row, frames) for row in rows])


def compare(seconds):
    os.environ["SSQ_PARALLEL"] = "0"
    from ssqueezepy import Wavelet, cwt

    x = np.random.default_rng(0).normal(0, 0.1, seconds * RATE).astype(np.float32)
    frames = seconds * FRAMES_PER_SECOND
    wavelet = Wavelet(("morlet", {"mu": W0, "dtype": "float32"}))
    scales = W0 * RATE / (2 * np.pi * scale_frequencies()[::-1])

    def ours():
        return scalogram(x, sample_rate=RATE, frames=frames)

    def peer():
        # Its fastest settings: single precision, cached wavelets, and no padding.
        return pooled(cwt(x, wavelet, scales=scales, padtype=None, cache_wavelet=True)[0], frames)

    our_time, peer_time = best_seconds(ours, peer, rounds=15 if seconds < 10 else 2)
    exact = full_rate(x, frames)
    error = np.linalg.norm(ours() - exact) / np.linalg.norm(exact)
    times = f"{our_time * 1e3:.2f}", f"{peer_time * 1e3:.1f}", f"{peer_time / our_time:.1f}x"
    return f"{seconds} s", *times, f"{error:.2%}"


def main():
    headers = ["white noise", "edgeasc ms", "ssqueezepy ms", "speed-up", "off the full rate by"]
    print(tabulate([compare(seconds) for seconds in (1, 5, 30)], headers, disable_numparse=True))
