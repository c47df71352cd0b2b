"""Choose the fastest plan whose linked image fits a board and a budget."""

from collections.abc import Mapping
from typing import NamedTuple

from firmware_gen.compiler.compile import DoesNotFit
from firmware_gen.compiler.kernels.kernel import Optimize
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import Board
from firmware_gen.firmware.image import OWN_STACK_BYTES, Image, link_image
from firmware_gen.library.emit import Library, emit_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec

_FLASH_OVERESTIMATE = 1.05  # allowed for, so as not to rule out a plan that would fit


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
    optimize: Optimize = "speed",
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

    def plan(ram: int, flash: int) -> Library:
        return emit_library(
            spec,
            listen,
            cpu=board.cpu,
            optimize=optimize,
            name=name,
            ram_bytes=ram,
            flash_bytes=flash,
        )

    ram, flash = room.ram - OWN_STACK_BYTES, round(room.flash * _FLASH_OVERESTIMATE)
    while True:
        try:
            library = plan(ram, flash)
        except DoesNotFit as closest:
            library = plan(max(ram, closest.ram_bytes), max(flash, closest.flash_bytes))
        image = link_image(library, listen, board, drivers)
        excess = Room(image.ram_bytes - room.ram, image.flash_bytes - room.flash)
        if max(excess) <= 0:
            return library, image
        # A plan that is over its limit already is the smallest that the compiler has.
        if excess.flash > 0 and library.flash_bytes <= flash:
            flash = library.flash_bytes - excess.flash
        elif excess.ram > 0 and library.ram_bytes <= ram:
            ram = library.ram_bytes - excess.ram
        else:
            raise EdgeascError(_refusal(image, room, board))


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
