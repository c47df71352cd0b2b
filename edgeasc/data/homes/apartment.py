"""An apartment as data, and the places of its microphones and sound sources."""

import math
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeasc.storage import check_version
from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings, read_toml, to_settings

VERSION = 1
BUILT_IN = Path(__file__).with_name("apartment.toml")
NODES = 4
SOURCE_MARGIN = 0.5  # metres between a source and any wall, floor or ceiling
HIGHEST_SOURCE = 1.8

Side = Annotated[float, msgspec.Meta(ge=1.5, le=50)]
Length = Annotated[float, msgspec.Meta(gt=0)]


class Array(Settings, frozen=True):
    """The line of omnidirectional microphones at each node."""

    microphones: Annotated[int, msgspec.Meta(ge=1, le=8)] = 4  # FLAC holds eight channels
    spacing: Length = 0.05
    below_ceiling: Length = 0.2
    from_walls: Length = 0.25


class Room(Settings, frozen=True):
    """A box with one corner at the origin."""

    name: str
    size: tuple[Side, Side, Side]
    rt60_s: Annotated[float, msgspec.Meta(ge=0.1, le=2)]
    positions: Annotated[int, msgspec.Meta(ge=3, le=256)] = 8
    directivity: Annotated[float, msgspec.Meta(ge=0, le=1)] = 0.3  # 0.5 is a cardioid

    def microphones(self, array: Array) -> NDArray[np.float64]:
        """Return coordinates as (nodes, microphones, 3). Each line lies across its corner."""
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        inwards = 1 - 2 * corners
        centres = corners * self.size[:2] + inwards * array.from_walls
        along = inwards[:, ::-1] * [1, -1] / math.sqrt(2)
        steps = (np.arange(array.microphones) - (array.microphones - 1) / 2) * array.spacing
        places = np.full((NODES, array.microphones, 3), self.size[2] - array.below_ceiling)
        places[..., :2] = centres[:, None] + steps[:, None] * along[:, None]
        return places

    def source(self, position: int) -> tuple[NDArray[np.float64], float]:
        """Return a source position's coordinates, and the azimuth that it faces in radians.

        Positions follow an additive recurrence on square roots, which spreads any number of them
        over the room, and leaves the first ones in place when more are asked for.
        """
        *shares, turn = (0.5 + (position + 1) * np.sqrt([2, 3, 5, 7])) % 1
        far = np.minimum(np.subtract(self.size, SOURCE_MARGIN), [np.inf, np.inf, HIGHEST_SOURCE])
        return (SOURCE_MARGIN + shares * (far - SOURCE_MARGIN)).round(3), 2 * math.pi * turn


class Apartment(Settings, frozen=True):
    """Rooms, each with a node in every corner."""

    rooms: Annotated[tuple[Room, ...], msgspec.Meta(min_length=1)]
    array: Array = Array()

    def __post_init__(self) -> None:
        if len({room.name for room in self.rooms}) < len(self.rooms):
            raise EdgeascError("Two rooms have the same name. Give each its own.")
        for room in self.rooms:
            places = room.microphones(self.array)
            if not np.all((places > 0) & (places < room.size)):
                raise EdgeascError(
                    f"The microphones do not fit inside the room {room.name!r}. "
                    "Change its `size`, or the `[array]` table."
                )


def load_apartment(path: Path | None = None) -> Apartment:
    """Read an apartment's TOML file, by default the built-in one."""
    path = path or BUILT_IN
    table = read_toml(path)
    check_version(table.pop("version", VERSION), VERSION, source=path)
    return to_settings(table, Apartment, source=path)
