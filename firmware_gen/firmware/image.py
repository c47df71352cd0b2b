"""Link an exported library, the application and a board's drivers into a firmware image."""

import io
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile
from msgspec.structs import replace

from firmware_gen.ctext import read_c, render
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import PLATFORM, Board
from firmware_gen.library.application import application_sources
from firmware_gen.library.emit import Library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.toolchain import C_FLAGS, target_flags, write_sources, zig

SCRIPT = "firmware.ld"

# On the stack beside the library's frames and one decision's scores: the main loop's calls, then
# the microphone's interrupt and the UART's on top, each with the 36 bytes that the core pushes.
OWN_STACK_BYTES = 320


@dataclass(frozen=True)
class Image:
    """A linked firmware. `ram_bytes` includes the stack."""

    sources: dict[str, str]  # flat, with the library's files and the linker script
    elf: bytes
    hex: bytes
    binary: bytes
    ram_bytes: int
    stack_bytes: int

    @property
    def flash_bytes(self) -> int:
        """Return the size of what is programmed."""
        return len(self.binary)


def link_image(
    library: Library, listen: ListenSettings, board: Board, drivers: Mapping[str, str]
) -> Image:
    """Build the firmware. One that is too large for the board is still linked, to be measured."""
    stack_bytes = -(-(library.stack_bytes + OWN_STACK_BYTES + library.network.output.size) // 8) * 8
    own = application_sources(library.name, listen) | _port_sources(board, stack_bytes)
    own |= {name: text for name, text in drivers.items() if name != PLATFORM}
    if clash := own.keys() & library.files.keys():
        raise EdgeascError(f"The firmware has a file {min(clash)} already. Choose another name.")
    sources = own | dict(library.files)
    with tempfile.TemporaryDirectory(prefix="edgeasc-") as name:
        work = Path(name)
        write_sources(sources, work)
        units = sorted(unit for unit in sources if unit.endswith(".c"))
        command = ("cc", *build_flags(board, library.name), *units, "-o", "firmware.elf")
        try:
            zig(*command, cwd=work)
        except EdgeascError as error:
            if objection := re.search(r'#error "(.+)"', str(error)):
                raise EdgeascError(f"{board.name} cannot be built. {objection[1]}.") from None
            if "will not fit in region" not in str(error):
                raise
            roomy = replace(board, flash_bytes=2**28, ram_bytes=2**28)
            write_sources({SCRIPT: _script(roomy, stack_bytes)}, work)
            zig(*command, cwd=work)
        zig("objcopy", "-O", "hex", "firmware.elf", "firmware.hex", cwd=work)
        elf, hex_text = ((work / f"firmware.{kind}").read_bytes() for kind in ("elf", "hex"))
    binary, ram_end = _load(elf, board)
    return Image(sources, elf, hex_text, binary, ram_end - board.ram_start, stack_bytes)


def build_flags(board: Board, name: str) -> tuple[str, ...]:
    """Return the flags of `zig cc` for the firmware around the library `name`."""
    return (
        *target_flags(board.cpu),
        *C_FLAGS,
        "-g0",
        "-ffunction-sections",
        "-fdata-sections",
        "-fomit-frame-pointer",
        f"-D{name.upper()}_NET_PROFILE",
        "-Wl,--gc-sections",
        "-Wl,-e,reset",
        f"-Wl,-T,{SCRIPT}",
    )


def platform_text(board: Board, drivers: Mapping[str, str]) -> str | None:
    """Return the board's whole Renode platform, if it has one."""
    if PLATFORM not in drivers:
        return None
    return render("app/core.repl.j2", board=board) + drivers[PLATFORM]


def _port_sources(board: Board, stack_bytes: int) -> dict[str, str]:
    facts = {"CLOCK_HZ": board.clock_hz, "UART_BAUD": board.uart.baud, **board.pins}
    if board.microphone:
        facts["MICROPHONE_GAIN_DB"] = board.microphone.gain_db
        facts["MICROPHONE_RISING_EDGE"] = int(board.microphone.rising_edge)
    return {
        **{name: read_c(f"app/{name}") for name in ("board.h", "startup.c", "serial.c")},
        "board_config.h": render("app/board_config.h.j2", board=board, facts=facts),
        SCRIPT: _script(board, stack_bytes),
    }


def _script(board: Board, stack_bytes: int) -> str:
    return render("app/firmware.ld.j2", board=board, stack_bytes=stack_bytes)


def _load(elf: bytes, board: Board) -> tuple[bytes, int]:
    """Return what the flash holds from the board's start, and the end of the RAM in use."""
    flash, ram_end = bytearray(), board.ram_start
    for segment in ELFFile(io.BytesIO(elf)).iter_segments("PT_LOAD"):
        if not segment["p_flags"] & P_FLAGS.PF_X:  # all but the code lie in RAM
            ram_end = max(ram_end, segment["p_vaddr"] + segment["p_memsz"])
        if segment["p_filesz"]:
            flash = flash.ljust(segment["p_paddr"] - board.flash_start, b"\xff") + segment.data()
    return bytes(flash), ram_end
