"""Excerpts of dry recordings and of background noise."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from edgeasc import storage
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
_KEPT = 30 * SAMPLE_RATE  # a longer sound is decoded once, and kept in a scratch folder
_WHOLE = (0.0, 1.0)


class _Sound(NamedTuple):
    samples: Samples
    energy: NDArray[np.float64]  # of all the samples before each step


@dataclass(frozen=True)
class Noise:
    """A stretch of a recording, as shares of its length; or, without a path, a generated noise."""

    name: str
    source: str = ""
    path: Path | None = None
    digest: str = ""  # of the recording's samples
    span: tuple[float, float] = _WHOLE

    def excerpt(self, samples: int, random: np.random.Generator, scratch: Path) -> Samples:
        """Return so many samples, going round again if the stretch is shorter."""
        if self.path is None:
            return _generate(*GENERATED[self.name], samples, random)
        sound = _load(self.path, self.span, scratch)
        if len(sound.samples) > samples:
            return _lively_window(sound, samples, random, overhang=0)
        return np.resize(np.roll(sound.samples, random.integers(len(sound.samples))), samples)


def dry_excerpt(path: Path, samples: int, random: np.random.Generator, scratch: Path) -> Samples:
    """Return a window of a long recording, or a short one at a random time among zeros."""
    sound = _load(path, _WHOLE, scratch)
    spare = samples - len(sound.samples)
    if spare < 0:
        return _lively_window(sound, samples, random, overhang=_TAIL + _STEP)
    before = random.integers(max(spare - _TAIL, 0) + 1)
    return np.pad(sound.samples, (before, spare - before))


def _load(path: Path, span: tuple[float, float], scratch: Path) -> _Sound:
    """Return a stretch of a recording. A long one is mapped, so a scene reads only its window."""
    name = storage.value_digest((os.fsencode(path), span))
    files = [scratch / f"{name}-{field}.npy" for field in _Sound._fields]
    if all(file.exists() for file in files):
        return _Sound(*(np.load(file, mmap_mode="r") for file in files))
    whole = _trimmed(load_audio(path), path)
    start, stop = (round(share * len(whole)) for share in span)
    stretch = whole if span == _WHOLE else _trimmed(whole[start:stop], path)
    steps = np.add.reduceat(np.square(stretch), np.arange(0, len(stretch), _STEP))
    sound = _Sound(stretch, np.concatenate([[0], np.cumsum(steps, dtype=np.float64)]))
    if len(whole) > _KEPT:
        scratch.mkdir(exist_ok=True)
        for file, field in zip(files, _Sound._fields, strict=True):
            with storage.replacing(file) as partial:
                np.save(partial, getattr(sound, field))
    return sound


def _trimmed(sound: Samples, path: Path) -> Samples:
    """Bring a sound, in place, to a peak of 1, without its offset or the silence around it."""
    if not sound.size or sound.min() == sound.max():
        raise AudioError(path, "has a silent stretch where noise is needed. Cut it out")
    sounding = sound != 0
    sound = sound[sounding.argmax() : len(sound) - sounding[::-1].argmax()]
    if sound.min() < sound.max():  # a lone click is all offset
        sound -= sound.mean()
    sound /= max(sound.max(), -sound.min())
    return sound


def _lively_window(
    sound: _Sound, samples: int, random: np.random.Generator, *, overhang: int
) -> Samples:
    """Pick among the windows that hold at least half of the loudest one's energy.

    A window may pass the sound's end by `overhang` samples, which are zeros.
    """
    starts = np.arange((len(sound.samples) + overhang - samples) // _STEP + 1)
    energy = sound.energy.take(starts + (samples - _TAIL) // _STEP, mode="clip")
    energy -= sound.energy[: len(starts)]
    start = _STEP * random.choice(starts[energy >= energy.max() / 2])
    window = sound.samples[start : start + samples]
    return np.pad(window, (0, samples - len(window)))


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
