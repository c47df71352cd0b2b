"""Room impulse responses by the image method, kept in the user's cache."""

import functools
import math
from importlib.metadata import version
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgeasc import storage
from edgeasc.data.homes.apartment import NODES, Array, Room
from firmware_gen.cache import cache_folder
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE

VERSION = 1
SOUND_SPEED = 343.0  # m/s, as pyroomacoustics takes it
DEPTH_DB = 45  # reflections are followed until the walls have taken this much from them
HIGHEST_ORDER = 150  # 4.5 million images, and about 2 GB while one position is computed


def response_path(room: Room, array: Array, position: int) -> Path:
    """Return where the bank keeps a position's responses. The name covers all that shapes them."""
    place, azimuth = room.source(position)
    acoustics = room.size, room.rt60_s, room.directivity, array, place.tolist(), float(azimuth)
    digest = storage.value_digest([VERSION, _simulator(), acoustics])
    return cache_folder("responses") / f"{digest[:32]}.npy"


def responses(room: Room, array: Array, position: int) -> NDArray[np.float32]:
    """Return the responses from a source position, as (nodes, microphones, samples)."""
    path = response_path(room, array, position)
    try:
        return np.load(path)
    except (FileNotFoundError, ValueError, EOFError):
        computed = _simulate(room, array, position)
    with storage.replacing(path) as partial:
        np.save(partial, computed)
    return computed


def walls(room: Room) -> tuple[float, int]:
    """Return the walls' absorption that gives a room its RT60, and the order of reflection needed.

    Sabine's formula assumes a diffuse field, which a box of mirrors lacks: sound along its longest
    axis meets few walls and lingers. So the decay is summed over directions. Its duration is
    inversely proportional to the loss at each wall, which leaves nothing to search for.
    """
    height, turn = np.meshgrid(*[(np.arange(32) + 0.5) / 32] * 2)
    radius, azimuth = np.sqrt(1 - height**2), turn * math.pi / 2
    directions = np.stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height], axis=-1)
    walls_per_second = SOUND_SPEED * (directions / room.size).sum(axis=-1).ravel()
    # The energy still to come, were each reflection to keep 1 / e of it.
    times = np.linspace(0, 12 / walls_per_second.min(), 512)
    remaining = (np.exp(-np.outer(times, walls_per_second)) / walls_per_second).sum(axis=1)
    start, stop = np.interp([5, 25], -10 * np.log10(remaining / remaining[0]), times)
    loss = 3 * (stop - start) / room.rt60_s
    order = math.ceil(DEPTH_DB / 10 * math.log(10) / loss)
    if order > HIGHEST_ORDER:
        longest = math.floor(100 * room.rt60_s * HIGHEST_ORDER / order) / 100
        raise EdgeascError(
            f"The room {room.name!r} would need reflections of order {order}, and the limit is "
            f"{HIGHEST_ORDER}. Lower its `rt60_s` to {longest}."
        )
    return 1 - math.exp(-loss), order


@functools.cache
def _simulator() -> str:
    return version("pyroomacoustics")


def _simulate(room: Room, array: Array, position: int) -> NDArray[np.float32]:
    import pyroomacoustics as pra  # slow to import, and not needed once the bank is built

    absorption, order = walls(room)
    place, azimuth = room.source(position)
    pra.constants.set("num_threads", 1)
    box = pra.ShoeBox(room.size, SAMPLE_RATE, materials=pra.Material(absorption), max_order=order)
    facing = pra.directivities.DirectionVector(azimuth, math.pi / 2, degrees=False)
    pattern = pra.directivities.CardioidFamily(facing, p=1 - room.directivity)
    box.add_source(place, directivity=pattern)
    box.add_microphone_array(room.microphones(array).reshape(-1, 3).T)
    box.compute_rir()
    length = round((room.rt60_s + math.hypot(*room.size) / SOUND_SPEED) * SAMPLE_RATE)
    rows = [np.pad(heard, (0, length))[:length] for (heard,) in box.rir]
    return np.array(rows, np.float32).reshape(NODES, array.microphones, length)
