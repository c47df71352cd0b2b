"""The demo corpus: the paper's four scenes, made from noise and oscillators. It is synthetic.

Scenes share their ingredients and differ in the mix. Each location has its own mix, colour and
level, so a classifier has to generalise across locations, as it must on real recordings.
"""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import filelock
import numpy as np
from numpy.random import Generator, default_rng
from numpy.typing import NDArray

from edgeasc import storage
from edgeasc.data.audio import to_int16, wav_bytes
from edgeasc.data.tables import write_table
from edgeasc.parallel import parallel_map
from firmware_gen.cache import cache_folder
from firmware_gen.frontend.settings import SAMPLE_RATE

LOCATIONS = 20  # of each scene
TAKES = 4  # at each location
SAMPLES = 10 * SAMPLE_RATE
_SPREAD_DB = 5.0  # standard deviation of an ingredient's level between locations
_CONTROL_STEP = 80  # samples for which an envelope or a pitch holds still

Audio = NDArray[np.floating]


def _held(control: Audio) -> Audio:
    return np.repeat(control.astype(np.float32), _CONTROL_STEP)


def _wander(rng: Generator, rate: float) -> Audio:
    """Return a control curve of about unit deviation that turns `rate` times a second."""
    knots = rng.standard_normal(int(rate * SAMPLES / SAMPLE_RATE) + 2)
    at = np.linspace(0, len(knots) - 1, SAMPLES // _CONTROL_STEP)
    return np.interp(at, np.arange(len(knots)), knots)


def _band(signal: Audio, centre: float, order: float) -> Audio:
    """Filter a signal by a band whose skirts fall `6 * order` dB an octave."""
    from scipy import fft  # slow to import, and needed only once on a machine

    ratio = np.arange(1, SAMPLES // 2 + 2, dtype=np.float32) * (SAMPLE_RATE / SAMPLES / centre)
    return fft.irfft(fft.rfft(signal) * (ratio + 1 / ratio) ** -order)


def _noise(rng: Generator) -> Audio:
    return rng.random(SAMPLES, np.float32) - 0.5


def _phase(hertz: Audio) -> Audio:
    """Return the phase, in turns from 0 to 1, of an oscillator with a pitch control."""
    turns = np.cumsum(np.repeat(hertz / SAMPLE_RATE, _CONTROL_STEP))
    return (turns - np.floor(turns)).astype(np.float32)


# An ingredient takes its character from the location's generator, and its course from the take's.


def _rumble(place: Generator, take: Generator) -> Audio:
    gusts = _held(np.exp(0.3 * _wander(take, 1)))
    return _band(_noise(take), place.uniform(35, 110), place.uniform(1.1, 1.7)) * gusts


def _air(place: Generator, take: Generator) -> Audio:
    return _band(_noise(take), place.uniform(150, 600), place.uniform(0.7, 1.3))


def _engine(place: Generator, take: Generator) -> Audio:
    firing = _phase(place.uniform(28, 70) * np.exp(0.15 * _wander(take, 0.4)))
    return _band(firing - 0.5, place.uniform(70, 180), 1.2)


def _cars(place: Generator, take: Generator) -> Audio:
    passing = _held(np.exp(0.8 * _wander(take, place.uniform(0.4, 1))))
    return _band(_noise(take), place.uniform(650, 1200), 1.6) * passing


def _voices(place: Generator, take: Generator) -> Audio:
    talk = np.zeros(SAMPLES, np.float32)
    for _ in range(place.integers(1, 5)):
        pitch = take.uniform(100, 240) * np.exp(0.12 * _wander(take, 4))
        talk += (_phase(pitch) - 0.5) * _held(np.maximum(_wander(take, 7), 0))
    return _band(talk, place.uniform(500, 900), 2.0)


def _birds(place: Generator, take: Generator) -> Audio:
    pitch = place.uniform(2400, 5200) * np.exp(0.1 * _wander(take, place.uniform(15, 40)))
    song = np.maximum(_wander(take, 14), 0) * np.maximum(_wander(take, 1) + 0.3, 0)
    return np.sin(2 * np.pi * _phase(pitch)) * _held(song)


def _clatter(place: Generator, take: Generator) -> Audio:
    steps = SAMPLES // _CONTROL_STEP
    knocks = take.exponential(size=steps) * (take.random(steps) < place.uniform(0.003, 0.02))
    ringing = np.convolve(knocks, np.exp(-np.arange(100) / place.uniform(3, 20)))[:steps]
    return _band(_noise(take) * _held(ringing), place.uniform(900, 3500), 1.5)


_INGREDIENTS: tuple[Callable[[Generator, Generator], Audio], ...]
_INGREDIENTS = (_rumble, _air, _engine, _cars, _voices, _birds, _clatter)
# Each ingredient's typical RMS level in dB of full scale, in the order above.
SCENES = {
    "bus": (-37, -50, -39, -56, -55, None, -56),
    "park": (-51, -57, None, -62, -63, -58, -70),
    "shopping_mall": (-53, -47, None, None, -45, -72, -54),
    "street_traffic": (-42, -50, -49, -41, -58, -66, -63),
}


def demo_recording(scene: str, location: int, number: int) -> NDArray[np.int16]:
    """Return 10 s of a scene. The same arguments always give the same audio."""
    seed = (list(SCENES).index(scene), location)
    place, take = default_rng(seed), default_rng((*seed, number + 1))
    mix = _noise(take) * 3e-4  # the microphone's own noise
    gain_db = place.normal(0, 3)
    for ingredient, level_db in zip(_INGREDIENTS, SCENES[scene], strict=True):
        if level_db is not None:
            level = level_db + gain_db + place.normal(0, _SPREAD_DB) + take.normal(0, 2)
            sound = ingredient(place, take)
            mix += sound * (10 ** (level / 20) / (float(sound.std()) + 1e-12))
    return to_int16(mix)


def demo_corpus() -> Path:
    """Return the demo corpus's folder in the user's cache, making whatever it lacks."""
    folder = cache_folder(f"demo/{storage.file_digest(Path(__file__))[:16]}")
    takes = list(itertools.product(SCENES, range(LOCATIONS), range(TAKES)))
    with filelock.FileLock(folder / ".lock"):
        missing = [take for take in takes if not (folder / _name(*take)).exists()]
        write = functools.partial(_write, folder)
        list(parallel_map(write, missing, description="Making the demo scenes", threads=True))
        rows = [(_name(*take), take[0], f"{take[0]}-{take[1]}", "true") for take in takes]
        write_table(folder / "meta.csv", ("filename", "label", "group", "synthetic"), rows)
    return folder


def _name(scene: str, location: int, number: int) -> str:
    return f"synthetic-{scene}-{location}-{number}.wav"


def _write(folder: Path, take: tuple[str, int, int]) -> None:
    storage.write_bytes(folder / _name(*take), wav_bytes(demo_recording(*take)))
