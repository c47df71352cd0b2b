"""One sound in one room, as the four nodes record it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.fft
import soundfile
from numpy.typing import NDArray

from edgeasc import storage
from edgeasc.data.audio import FULL_SCALE, to_int16
from edgeasc.data.homes.apartment import Array, Room
from edgeasc.data.homes.responses import responses
from edgeasc.data.homes.sounds import Noise, Samples, dry_excerpt
from firmware_gen.frontend.settings import SAMPLE_RATE

PEAK_DB = (-18.0, -1.0)  # of a scene's loudest sample, below full scale
OVERLAP_DB = (-12.0, -6.0)  # of a second sound, against the first
SELF_NOISE = 2 / FULL_SCALE  # the peak of the microphones' own white noise: -89 dB in RMS
SCRATCH = ".decoded"  # in the corpus's folder, which all workers see, until it is finished


class Take(NamedTuple):
    """One clip of a scene: a node (from 1) and its noise level, or None for no noise."""

    filename: str
    node: int
    snr_db: float | None


class Placed(NamedTuple):
    """A dry recording at one of a room's source positions."""

    path: Path
    position: int


@dataclass(frozen=True)
class Scene:
    """All that decides the samples of a few clips."""

    seed: tuple[int, ...]
    samples: int
    room: Room
    array: Array
    sound: Placed
    muted: bool  # silence: the sound sets the noise's level as in any other scene, and is not heard
    overlap: Placed | None
    noise: Noise
    noise_position: int
    takes: tuple[Take, ...]


def record(scene: Scene, scratch: Path) -> Iterator[NDArray[np.int16]]:
    """Yield each take's PCM as (samples, microphones).

    A take's SNR compares all the sounds with the noise, over the whole clip and all the node's
    microphones. The takes share one gain, so nodes differ in level as they would in the room, and
    a noisy take less the clean one is its noise.
    """
    random = np.random.default_rng(scene.seed)
    path, position = scene.sound
    sound = _heard(scene, dry_excerpt(path, scene.samples, random, scratch), position)
    if scene.overlap:
        path, position = scene.overlap
        other = _heard(scene, dry_excerpt(path, scene.samples, random, scratch), position)
        sound += other * (_amplitude(random.uniform(*OVERLAP_DB)) * _rms(sound) / _rms(other))
    # The noise began earlier, so its reverberation has built up when the clip starts.
    lead = round(scene.room.rt60_s * SAMPLE_RATE)
    noise = scene.noise.excerpt(lead + scene.samples, random, scratch)
    noise = _heard(scene, noise, scene.noise_position)[..., lead:]
    for wanted, unwanted in zip(sound, noise, strict=True):
        unwanted *= _rms(wanted) / _rms(unwanted)
    shares = [0.0 if take.snr_db is None else _amplitude(-take.snr_db) for take in scene.takes]
    peak = float(np.abs(sound).max() + max(shares) * np.abs(noise).max())
    gain = _amplitude(random.uniform(*PEAK_DB)) / peak
    clean = (random.random(sound.shape, np.float32) - 0.5) * (2 * SELF_NOISE)
    if not scene.muted:
        clean += gain * sound
    for take, share in zip(scene.takes, shares, strict=True):
        yield to_int16(clean[take.node - 1] + gain * share * noise[take.node - 1]).T


def write_scene(folder: Path, scene: Scene) -> int:
    """Write those of a scene's clips that are missing, and return how many they were."""
    paths = [folder / take.filename for take in scene.takes]
    missing = {path for path in paths if not path.exists()}
    if missing:
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for path, pcm in zip(paths, record(scene, folder / SCRATCH), strict=True):
            if path in missing:
                storage.write_bytes(path, _flac_bytes(pcm))
    return len(missing)


def _flac_bytes(pcm: NDArray[np.int16]) -> bytes:
    """Encode in memory, since libsndfile ignores a failure to write a file's last block."""
    file = io.BytesIO()
    soundfile.write(file, pcm, SAMPLE_RATE, format="FLAC")
    return file.getvalue()


def _heard(scene: Scene, dry: Samples, position: int) -> Samples:
    """Convolve with a position's responses, to (nodes, microphones, as many samples)."""
    paths = responses(scene.room, scene.array, position)
    length = scipy.fft.next_fast_len(len(dry) + paths.shape[-1], real=True)
    spectra = scipy.fft.rfft(paths, length)
    spectra *= scipy.fft.rfft(dry, length)
    return scipy.fft.irfft(spectra, length)[..., : len(dry)]


def _rms(samples: Samples) -> float:
    return float(np.sqrt(np.mean(np.square(samples))))


def _amplitude(decibels: float) -> float:
    return float(10 ** (decibels / 20))
