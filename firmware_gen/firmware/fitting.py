"""Choose the fastest plan whose linked image fits a board and a budget."""

from collections.abc import Mapping
from typing import NamedTuple

from firmware_gen.compiler.compile import DoesNotFit
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import Board
from firmware_gen.firmware.image import OWN_STACK_BYTES, Image, link_image
from firmware_gen.library.emit import Library, emit_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec


class Room(NamedTuple):
    """An amount of each memory, in bytes."""

    ram: int
    flash: int


def fit_firmware(
    spec: ClassifierSpec,
    listen: ListenSettings,
    board: Board,
    drivers: Mapping[str, str],
    *,
    name: str,
    optimize: str = "speed",
    ram_budget: int | None = None,
    flash_budget: int | None = None,
) -> tuple[Library, Image]:
    """Return the library and its image, or refuse with the bytes needed and available.

    The compiler plans with estimates, and only the linked image counts. So each image that is too
    large lowers the compiler's limit by its excess, until one fits or the plan is the smallest.
    """
    room = Room(
        min(board.ram_bytes, ram_budget or board.ram_bytes),
        min(board.flash_bytes, flash_budget or board.flash_bytes),
    )

    def plan(limit: Room) -> Library:
        limits = {"ram_bytes": limit.ram, "flash_bytes": limit.flash}
        return emit_library(spec, listen, cpu=board.cpu, optimize=optimize, name=name, **limits)

    limit = Room(room.ram - OWN_STACK_BYTES, room.flash)
    while True:
        try:
            library, smallest = plan(limit), False
        except DoesNotFit as error:
            least = Room(max(limit.ram, error.ram_bytes), max(limit.flash, error.flash_bytes))
            library, smallest = plan(least), True
        image = link_image(library, listen, board, drivers)
        excess = Room(image.ram_bytes - room.ram, image.flash_bytes - room.flash)
        if max(excess) <= 0:
            return library, image
        if smallest:
            raise EdgeascError(_refusal(image, room, board))
        limit = Room(
            library.ram_bytes - excess.ram if excess.ram > 0 else limit.ram,
            library.flash_bytes - excess.flash if excess.flash > 0 else limit.flash,
        )


def _refusal(image: Image, room: Room, board: Board) -> str:
    memories = (
        ("RAM", image.ram_bytes, room.ram, board.ram_bytes, "ram_bytes"),
        ("flash", image.flash_bytes, room.flash, board.flash_bytes, "flash_bytes"),
    )
    shortages = [
        f"{needed:,} bytes of {memory}, and "
        + (f"{board.name} has" if available == size else f"`budget.{key}` allows")
        + f" {available:,}"
        for memory, needed, available, size, key in memories
        if needed > available
    ]
    return (
        f"The firmware does not fit. At its smallest it needs {'; and '.join(shortages)}. "
        "Use a smaller network or fewer features, or allow more memory."
    )
