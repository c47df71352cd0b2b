"""Reach an exported firmware, on a serial port or in Renode."""

from collections.abc import Iterator
from contextlib import contextmanager

from edgeasc.export import Export
from edgeasc.harness.device import Device, open_link
from edgeasc.harness.link import SilenceError
from edgeasc.harness.renode import emulate
from firmware_gen.errors import EdgeascError

EMULATOR_TIMEOUT = 60.0  # it loses nothing, but can stall on a busy computer
BOARD_TIMEOUT = 0.5
LONGEST_FRAME_BITS = 42_000


@contextmanager
def connect(export: Export, port: str | None, *, sound: bytes | None = None) -> Iterator[Device]:
    """Yield the device on `port`, or else a new emulator whose microphone hears `sound`."""
    board, baud = export.summary.board, export.summary.board.uart.baud
    if port is not None:
        with open_link(port, baud, timeout=BOARD_TIMEOUT + LONGEST_FRAME_BITS / baud) as link:
            yield Device(link, export.spec, export.listen)
        return
    if export.platform is None:
        raise EdgeascError(f"{board.name} has no Renode platform. Add one, or give --port.")
    try:
        with (
            emulate(board, export.platform, export.binary, sound=sound) as terminal,
            open_link(terminal, baud, timeout=EMULATOR_TIMEOUT, lossless=True) as link,
        ):
            yield Device(link, export.spec, export.listen)
    except SilenceError:
        raise EdgeascError(
            f"The firmware hangs in Renode. Check that the drivers of {board.name} agree with its "
            "platform.repl, and wait for nothing that the platform lacks."
        ) from None
