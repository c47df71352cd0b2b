"""Waveform augmentation: another speed, microphone, background and gain."""

import functools

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edgeasc.data.audio import FULL_SCALE, to_int16
from edgeasc.models.settings import AugmentSettings
from firmware_gen.frontend.settings import SAMPLE_RATE

_RIPPLES = 4  # cosines along the mel axis, in a microphone's response
_KNOTS = 128
_NOISE_RIPPLE_DB = 10.0


def draw_length(samples: int, settings: AugmentSettings, rng: np.random.Generator) -> int:
    """Return how many samples to squeeze or stretch into `samples`, which sets the speed."""
    if not settings.speed_octaves:
        return samples
    octaves = rng.uniform(-settings.speed_octaves, settings.speed_octaves)
    return 2 * fft.next_fast_len(round(samples * 2**octaves / 2))


def augmented(
    pcm: NDArray[np.int16], samples: int, settings: AugmentSettings, rng: np.random.Generator
) -> NDArray[np.int16]:
    """Return `pcm` played in the time of `samples`, as another set-up might have recorded it.

    One pair of FFTs changes speed and pitch, adds coloured noise and applies the microphone.
    """
    bins = samples // 2 + 1
    heard = fft.rfft(pcm.astype(np.float32), norm="forward")[:bins]
    spectrum = np.zeros(bins, np.complex64)
    spectrum[1 : len(heard)] = heard[1:]
    if rng.random() < settings.noise_share:
        noise = rng.standard_normal(2 * bins, np.float32).view(np.complex64)
        noise *= _response(bins, _NOISE_RIPPLE_DB, rng, slope=rng.uniform(0, 1))
        ratio = 10 ** (-rng.uniform(*settings.noise_snr_db) / 20)
        spectrum += noise * float(ratio * np.linalg.norm(spectrum) / np.linalg.norm(noise))
    spectrum *= _response(bins, settings.microphone_db, rng)
    gain = 10 ** (rng.uniform(*settings.gain_db) / 20)
    return to_int16(fft.irfft(spectrum, samples, norm="forward") * (gain / FULL_SCALE))


def _response(
    bins: int, depth_db: float, rng: np.random.Generator, *, slope: float = 0
) -> NDArray[np.float32]:
    """Draw a smooth amplitude response. A `slope` of 1 also falls by 6 dB an octave."""
    mel = np.linspace(0, 1, _KNOTS)
    orders = np.arange(1, _RIPPLES + 1)
    depths = rng.uniform(-depth_db, depth_db, _RIPPLES) / np.sqrt(orders)
    knots = 10 ** (np.cos(np.pi * np.outer(mel, orders)) @ depths / 20) / (mel + 0.03) ** slope
    return knots.astype(np.float32)[_knot_of_bin(bins)]


@functools.cache
def _knot_of_bin(bins: int) -> NDArray[np.intp]:
    mel = np.log1p(np.linspace(0, SAMPLE_RATE / 2, bins) / 700)
    return np.rint(mel / mel[-1] * (_KNOTS - 1)).astype(np.intp)
