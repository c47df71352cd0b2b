"""Reach an exported firmware, on a serial port or in Renode."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from edgeasc.export import Export
from edgeasc.harness.device import Device, open_link
from edgeasc.harness.renode import emulate
from firmware_gen.errors import EdgeascError

# Renode loses nothing but can stall on a busy computer, where a repeat would alter the counts.
EMULATOR_TIMEOUT = 30.0
BOARD_TIMEOUT = 0.5
LONGEST_FRAME_BITS = 42_000


@contextmanager
def connect(export: Export, port: str | None, *, sound: bytes | None = None) -> Iterator[Device]:
    """Yield the device on `port`, or else a new emulator whose microphone hears `sound`."""
    board = export.summary.board
    timeout = BOARD_TIMEOUT + LONGEST_FRAME_BITS / board.uart.baud
    with ExitStack() as stack:
        if port is None:
            if export.platform is None:
                raise EdgeascError(f"{board.name} has no Renode platform. Add one, or give --port.")
            port = stack.enter_context(emulate(board, export.platform, export.binary, sound=sound))
            timeout = EMULATOR_TIMEOUT
        link = stack.enter_context(open_link(port, board.uart.baud, timeout=timeout))
        yield Device(link, export.spec, export.listen)
