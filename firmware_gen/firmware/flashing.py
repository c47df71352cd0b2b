"""Program a board: through a debug probe, a UF2 drive or Arduino's bossac.

Only the application's flash is ever erased, so a bootloader survives.
"""

import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

from serial.tools.list_ports import comports

from firmware_gen.errors import EdgeascError
from firmware_gen.extras import require_extra
from firmware_gen.firmware.boards import Board, Bossac, Probe, Uf2

BOSSAC_SETTING = "EDGEASC_BOSSAC"

_UF2_PAYLOAD = 256
_DRIVES = ("media/*", "media/*/*", "run/media/*/*", "mnt/*", "Volumes/*")
_ARDUINO_BOSSAC = "packages/arduino/tools/bossac/1.9.1-arduino*/bossac"
_BOOTLOADER = "Press reset twice quickly to start the bootloader"
_PERMISSION = "Add yourself to the port's group (often `dialout`) and log in again."

# Words in a failed tool's output, and what to do about them.
_PYOCD_REMEDIES = {
    r"target type .* not recognized": "Install its pack with `{pyocd} pack install {target}`.",
    r"access denied|permission|udev": "Install pyOCD's udev rules, and plug the board in again.",
    r"no connected debug probes|no target device": (
        "Plug the board's debug USB port in. If it is, install pyOCD's udev rules, and for a "
        "J-Link, SEGGER's software."
    ),
    r"enter the number|more than one": "Name one of `{pyocd} list` with --port.",
    r"locked|approtect|protect": (
        "The chip is locked. Unlocking erases all of it, so edgeasc leaves that to you: "
        "`{pyocd} erase --mass --target {target}`. "
        "On an nRF52840, `{pyocd} reset --target {target}` then keeps it unlocked."
    ),
}
_BOSSAC_REMEDIES = {
    r"permission": _PERMISSION,
    r"no device found|not supported": f"{_BOOTLOADER}. Only Arduino's bossac knows this chip.",
}


def uf2_image(binary: bytes, address: int, family: int) -> bytes:
    """Return `binary` as UF2 blocks that a bootloader of `family` writes from `address` on."""
    starts = range(0, len(binary), _UF2_PAYLOAD)
    has_family = 0x2000
    return b"".join(
        struct.pack(
            "<8I476sI",
            *(0x0A324655, 0x9E5D5157, has_family, address + start, _UF2_PAYLOAD),
            *(number, len(starts), family),
            binary[start : start + _UF2_PAYLOAD].ljust(_UF2_PAYLOAD, b"\xff"),
            0x0AB16F30,
        )
        for number, start in enumerate(starts)
    )


def flash_board(board: Board, folder: Path, port: str | None = None) -> str:
    """Program `board` with the images in `folder`, and return what it was reached through.

    `port` is the probe's id, the drive's folder or the serial port, if there are several.
    """
    match board.flashing:
        case Probe():
            return _through_probe(board.flashing, folder / "firmware.hex", port)
        case Uf2():
            return _through_drive(board, board.flashing, folder / "firmware.uf2", port)
        case Bossac():
            return _through_bossac(board.flashing, folder / "firmware.bin", port)


def find_bossac() -> str:
    """Return the bossac of the setting, or else Arduino's own, or else the one on the path."""
    homes = (".arduino15", "Library/Arduino15")
    arduinos = [path for home in homes for path in (Path.home() / home).glob(_ARDUINO_BOSSAC)]
    program = shutil.which(os.environ.get(BOSSAC_SETTING) or max(arduinos, default="bossac"))
    if program is None:
        raise EdgeascError(
            "bossac is not installed. Run `arduino-cli core install arduino:mbed_nano`, or set "
            f"{BOSSAC_SETTING} to Arduino's build of it."
        )
    return program


def _through_probe(probe: Probe, image: Path, port: str | None) -> str:
    require_extra("flash", "Flashing through a probe needs pyOCD")
    command = [sys.executable, "-m", "pyocd", "load", "--target", probe.target, "--no-wait"]
    # By default pyOCD unlocks a chip by erasing all of it, and so may a pyocd.yaml.
    command += ["--no-config", "--erase", "sector", "-O", "auto_unlock=false"]
    command += ["--connect", "under-reset"] * probe.under_reset
    # `make verify flash PORT=/dev/ttyACM0` names the serial port, which is no probe's id.
    command += [f"--uid={port}"] if port and "/" not in port else []
    words = {"pyocd": f"{sys.executable} -m pyocd", "target": probe.target}
    remedies = {sign: remedy.format_map(words) for sign, remedy in _PYOCD_REMEDIES.items()}
    _run("pyOCD", [*command, str(image.absolute())], remedies)
    return "the debug probe"


def _through_drive(board: Board, uf2: Uf2, image: Path, port: str | None) -> str:
    named = port and not port.startswith("/dev/")
    folders = [Path(str(port))] if named else [f for at in _DRIVES for f in Path("/").glob(at)]
    notes = {folder: note for folder in folders if (note := _drive_note(folder))}
    drives = [folder for folder, note in notes.items() if uf2.drive.lower() in note.lower()]
    if len(drives) != 1:
        problem = "Several drives are" if drives else f"{port} is not" if named else "No drive is"
        raise EdgeascError(
            f"{problem} the UF2 bootloader of a {board.title}. {_BOOTLOADER}, mount its drive, "
            "and if need be name the drive's folder with --port."
        )
    # The bootloader starts whatever follows the SoftDevice, which ends here in versions 6 and 7.
    softdevice = re.search(r"S140 (?:version )?([67])\.", notes[drives[0]])
    start = {"6": 0x26000, "7": 0x27000}[softdevice[1]] if softdevice else board.flash_start
    if start != board.flash_start:
        raise EdgeascError(
            f"This bootloader starts applications at {start:#x}, and the firmware is built for "
            f"{board.flash_start:#x}. Export for a board with `flash_start = {start:#x}`."
        )
    with (drives[0] / image.name).open("wb") as file:
        file.write(image.read_bytes())
        file.flush()
        try:
            os.fsync(file.fileno())
        except OSError:
            if _drive_note(drives[0]):  # a drive that is gone has restarted into the firmware
                raise
    return str(drives[0])


def _drive_note(folder: Path) -> str:
    try:
        return (folder / "INFO_UF2.TXT").read_text(errors="replace")
    except OSError:
        return ""


def _through_bossac(bossac: Bossac, image: Path, port: str | None) -> str:
    program = find_bossac()
    ports = [port] if port else [p.device for p in comports() if bossac.usb_id in p.hwid.lower()]
    if len(ports) != 1:
        raise EdgeascError(
            f"{len(ports) or 'No'} serial ports belong to this board's bootloader. "
            f"{_BOOTLOADER}, and if need be name its port with --port."
        )
    if not Path(ports[0]).exists():
        raise EdgeascError(f"There is no port {ports[0]}. {_BOOTLOADER}, and check the name.")
    if not os.access(ports[0], os.R_OK | os.W_OK):
        raise EdgeascError(f"You may not use {ports[0]}. {_PERMISSION}")
    # As Arduino's IDE does. The bootloader counts addresses from its own end, for erasing too.
    arguments = [f"--port={ports[0]}", "-U", "-e", "-w", str(image.absolute()), "-R"]
    _run("bossac", [program, *arguments], _BOSSAC_REMEDIES)
    return ports[0]


def _run(tool: str, command: list[str], remedies: dict[str, str]) -> None:
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = done.stdout.strip()[-1000:]
        known = (remedy for sign, remedy in remedies.items() if re.search(sign, said, re.I))
        remedy = next(known, "Check the cable, and that this is the board you exported for.")
        raise EdgeascError(f"{tool} could not program the board:\n{said}\n{remedy}")
