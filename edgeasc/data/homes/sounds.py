"""Excerpts of dry recordings and of background noise."""

import functools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from edgeasc.data.audio import AudioError, load_audio
from firmware_gen.frontend.settings import SAMPLE_RATE

Samples = NDArray[np.float32]

# The generated noises: where the spectrum starts to fall (Hz), how steeply its amplitude falls
# there, and how far the level wanders (dB).
GENERATED = {
    "ventilation": (400.0, 1.0, 0.0),
    "traffic": (120.0, 0.8, 4.0),
    "crowd": (900.0, 1.5, 3.0),
}
_TAIL = SAMPLE_RATE // 10  # a clip's end, where a sound would have no time to arrive and die away
_STEP = 160  # samples between the windows that an excerpt is chosen from


@dataclass(frozen=True)
class Noise:
    """A stretch of a recording, as shares of its length; or, without a path, a generated noise."""

    name: str
    source: str = ""
    path: Path | None = None
    digest: str = ""  # of the recording's samples
    span: tuple[float, float] = (0.0, 1.0)

    def excerpt(self, samples: int, random: np.random.Generator) -> Samples:
        """Return so many samples, going round again if the stretch is shorter."""
        if self.path is None:
            return _generate(*GENERATED[self.name], samples, random)
        whole = _noise_recording(self.path, self.digest)
        start, stop = (round(share * len(whole)) for share in self.span)
        sound = _trimmed(whole[start:stop], self.path)
        if len(sound) > samples:
            return _lively_window(sound, samples, random)
        return np.resize(np.roll(sound, random.integers(len(sound))), samples)


def is_silent(sound: Samples) -> bool:
    """Tell whether all the samples are equal."""
    return bool(np.all(sound == sound[:1]))


def dry_excerpt(path: Path, samples: int, random: np.random.Generator) -> Samples:
    """Return a window of a long recording, or a short one at a random time among zeros."""
    sound = _trimmed(load_audio(path), path)
    if len(sound) > samples:
        return _lively_window(np.pad(sound, (0, _TAIL + _STEP)), samples, random)
    spare = samples - len(sound)
    before = random.integers(max(spare - _TAIL, 0) + 1)
    return np.pad(sound, (before, spare - before))


@functools.lru_cache(maxsize=16)
def _noise_recording(path: Path, _digest: str) -> Samples:
    return _trimmed(load_audio(path), path)


def _trimmed(sound: Samples, path: Path) -> Samples:
    """Return a sound at a peak of 1, without its offset or the digital silence around it."""
    if is_silent(sound):
        raise AudioError(path, "has a silent stretch where noise is needed. Cut it out")
    sound = np.trim_zeros(sound)
    if not is_silent(sound):  # a lone click is all offset
        sound = sound - sound.mean()
    return sound / np.abs(sound).max()


def _lively_window(sound: Samples, samples: int, random: np.random.Generator) -> Samples:
    """Pick among the windows that hold at least half of the loudest one's energy."""
    total = np.concatenate([[0], np.cumsum(np.square(sound), dtype=np.float64)])
    starts = np.arange(0, len(sound) - samples + 1, _STEP)
    energy = total[starts + samples - _TAIL] - total[starts]
    start = random.choice(starts[energy >= energy.max() / 2])
    return sound[start : start + samples]


def _generate(
    corner_hz: float, slope: float, wander_db: float, samples: int, random: np.random.Generator
) -> Samples:
    hertz = scipy.fft.rfftfreq(samples, 1 / SAMPLE_RATE).astype(np.float32)
    corner_hz *= 2 ** random.uniform(-0.5, 0.5)
    shape = hertz / (hertz + 60) * (1 + (hertz / corner_hz) ** 2) ** (-slope / 2)
    white = random.standard_normal(2 * len(hertz), np.float32).view(np.complex64)
    knots = random.normal(0, wander_db, 2 + 2 * samples // SAMPLE_RATE)
    level = np.interp(
        np.linspace(0, len(knots) - 1, samples), range(len(knots)), 10 ** (knots / 20)
    )
    return scipy.fft.irfft(white * shape, samples) * level.astype(np.float32)
