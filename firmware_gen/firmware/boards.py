"""Boards as data: a folder with `board.toml`, drivers in C, and a Renode platform."""

import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from firmware_gen.cpus import find_cpu
from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings, read_toml, to_settings

VERSION = 1
DEFAULT = "nrf52840dk"
FACTS = "board.toml"
PLATFORM = "platform.repl"

# A wheel carries the boards inside the package; a checkout has them at its top.
_PACKAGED = Path(__file__).parents[1] / "builtin_boards"
BUILT_IN = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "boards"

Positive = Annotated[int, Meta(gt=0, lt=2**32)]
Address = Annotated[int, Meta(ge=0, lt=2**32, multiple_of=256)]


def pin_number(pin: str) -> int:
    """Return 32 times the port plus the number of a pin named like `P1.03` or `PA9`."""
    if (match := re.fullmatch(r"P(\d)\.(\d\d?)", pin)) and int(match[2]) < 32:
        return 32 * int(match[1]) + int(match[2])
    if (match := re.fullmatch(r"P([A-K])(\d\d?)", pin)) and int(match[2]) < 16:
        return 32 * (ord(match[1]) - ord("A")) + int(match[2])
    raise EdgeascError(f"{pin!r} is not a pin. Name it like P1.03 or PA9.")


class Uart(Settings, frozen=True):
    """The serial port to the host."""

    baud: Positive
    tx: str
    rx: str


class Microphone(Settings, frozen=True):
    """A PDM microphone."""

    clock: str
    data: str
    power: str | None = None
    gain_db: Annotated[int, Meta(ge=-20, le=20)] = 0
    rising_edge: bool = False  # whether its data is sampled on the clock's rising edge


class Probe(Settings, frozen=True, tag_field="method", tag="pyocd"):
    """Flashing through a debug probe."""

    target: str
    under_reset: bool = False


class Uf2(Settings, frozen=True, tag_field="method", tag="uf2"):
    """Flashing by copying a file to the bootloader's drive."""

    family: Positive
    drive: str  # a word in the drive's INFO_UF2.TXT


class Bossac(Settings, frozen=True, tag_field="method", tag="bossac"):
    """Flashing through Arduino's serial bootloader."""

    usb_id: Annotated[str, Meta(pattern="^[0-9a-f]{4}:[0-9a-f]{4}$")]


class Board(Settings, frozen=True, kw_only=True):
    """The facts in a `board.toml`, over those of its base. Flash is the application's share."""

    name: Annotated[str, Meta(pattern=r"^[\w. -]+\Z")]
    title: str
    cpu: str
    clock_hz: Positive
    flash_start: Address
    flash_bytes: Positive
    ram_start: Address
    ram_bytes: Positive
    uart: Uart
    microphone: Microphone | None = None
    flashing: Probe | Uf2 | Bossac

    def __post_init__(self) -> None:
        if find_cpu(self.cpu).name == "portable":
            raise EdgeascError("`cpu` must name a Cortex-M core.")
        if len(set(self.pins.values())) < len(self.pins):
            raise EdgeascError("The UART and the microphone must each have pins of their own.")

    @property
    def pins(self) -> dict[str, int]:
        """Return the number of each pin in use, under its macro's name."""
        pins: dict[str, str | None] = {"UART_TX": self.uart.tx, "UART_RX": self.uart.rx}
        if self.microphone:
            for role in ("clock", "data", "power"):
                pins[f"MICROPHONE_{role.upper()}"] = getattr(self.microphone, role)
        used = {role: pin for role, pin in pins.items() if pin is not None}
        numbers = {role: pin_number(pin) for role, pin in used.items()}
        if len({"." in pin for pin in used.values()}) > 1:
            raise EdgeascError("Name all the pins in the chip's own way: like P1.03, or like PA9.")
        return numbers


def board_names() -> list[str]:
    """List the built-in boards. A folder that begins with `_` is only a base."""
    folders = (path.parent.name for path in BUILT_IN.glob(f"*/{FACTS}"))
    return sorted(name for name in folders if not name.startswith("_"))


def load_board(name_or_folder: str | Path) -> tuple[Board, dict[str, str]]:
    """Return a board's facts, and its drivers and platform by file name.

    A board inherits its base's keys and files, and replaces those that it has itself.
    """
    folder = _find(str(name_or_folder), Path())
    table, files = _inherit(folder, seen=())
    table = {"title": folder.name, **table, "name": folder.name}
    return to_settings(table, Board, source=folder / FACTS), files


def _find(name: str, relative_to: Path) -> Path:
    for folder in (
        (BUILT_IN / name, relative_to / name) if "/" not in name else (relative_to / name,)
    ):
        if (folder / FACTS).is_file():
            return folder.resolve()
    raise EdgeascError(
        f"There is no board {name!r}. "
        f"Give a folder with a {FACTS}, or one of: {', '.join(board_names())}."
    )


def _inherit(folder: Path, seen: tuple[Path, ...]) -> tuple[dict[str, Any], dict[str, str]]:
    if folder in seen:
        raise EdgeascError(f"{folder / FACTS} is its own base. Mend its `base`.")
    own = read_toml(folder / FACTS)
    if own.pop("version", VERSION) != VERSION:
        raise EdgeascError(f"{folder / FACTS}: this edgeasc reads boards of version {VERSION}.")
    base = own.pop("base", None)
    table, files = _inherit(_find(str(base), folder), (*seen, folder)) if base else ({}, {})
    for key, value in own.items():
        inherited = table.get(key)
        # Another way of flashing shares no keys with the base's.
        if isinstance(value, dict) and isinstance(inherited, dict) and "method" not in value:
            value = inherited | value
        table[key] = value
    for path in sorted(folder.iterdir()):
        if path.suffix in (".c", ".h") or path.name == PLATFORM:
            files[path.name] = path.read_text(encoding="utf-8-sig", errors="replace")
    return table, files
