"""What this computer has of all that edgeasc can use, and how to get the rest.

Nothing here installs anything, opens a port, or imports an optional package.
"""

import ctypes
import importlib.metadata
import importlib.util
import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from firmware_gen.cache import cache_folder
from firmware_gen.errors import EdgeascError
from firmware_gen.extras import EXTRAS, extra_remedy, has_extra, install_command

Status = Literal["ok", "absent", "broken"]

DEVICES = Path("/dev")
_USB_PORTS = ("ttyACM*", "ttyUSB*", "cu.usb*")
_PROBE = "int twice(int x) { return 2 * x; }\nvoid _start(void) {}\n"


@dataclass(frozen=True)
class Finding:
    """The state of one part. Only a part that is `required` makes the set-up unusable."""

    name: str
    needed_for: str
    required: bool
    status: Status
    detail: str
    remedy: str | None = None


@dataclass(frozen=True)
class _State:
    status: Status
    detail: str
    remedy: str | None = None


def examine() -> list[Finding]:
    """Check every part, whatever becomes of the others."""
    checks: tuple[tuple[str, str, bool, Callable[[], _State]], ...] = (
        ("cache", "builds, the demo scenes and Renode", True, _cache),
        ("C compiler", "the front end, the network and the firmware", True, _compiler),
        ("libsndfile", "reading audio", True, _libsndfile),
        ("TensorFlow", "training, studies and searches", False, lambda: _extra("train")),
        ("Renode", "running firmware without a board", False, _renode),
        ("pyOCD", "flashing through a debug probe", False, lambda: _extra("flash")),
        ("bossac", "flashing an Arduino Nano 33 BLE", False, _bossac),
        ("Dask", "working on a cluster (--scheduler)", False, lambda: _extra("cluster")),
        ("serial ports", "talking to a board", False, _serial_ports),
    )
    findings = []
    for name, needed_for, required, check in checks:
        try:
            state = check()
        except (EdgeascError, ImportError, OSError) as error:
            state = _State("broken", str(error))
        findings.append(Finding(name, needed_for, required, **vars(state)))
    return findings


def _reinstall(package: str) -> str:
    return f"Install it again: `{install_command('--force-reinstall', '--no-deps', package)}`."


def _cache() -> _State:
    try:
        root = cache_folder("host").parent
        for folder in (root, root / "host"):
            with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
                file.write(bytes(4096))
    except OSError as error:
        remedy = "Set EDGEASC_CACHE to a folder that you can write to, with room in it."
        return _State("broken", f"It cannot be written: {error}", remedy)
    return _State("ok", f"{root}, {shutil.disk_usage(root).free / 1e9:,.1f} GB free")


def _compiler() -> _State:
    """Build and link for this computer and for a Cortex-M, and load the first."""
    try:
        from firmware_gen.toolchain import C_FLAGS, target_flags, zig

        # Real builds are loaded from the cache, and the temporary folder may forbid that.
        home = cache_folder("host") if _cache().status == "ok" else None
        with tempfile.TemporaryDirectory(dir=home) as name:
            work = Path(name)
            (work / "probe.c").write_text(_PROBE)
            zig("cc", *C_FLAGS, "-g0", "-shared", "-fPIC", "probe.c", "-o", "probe.so", cwd=work)
            bare = (*target_flags("cortex-m4"), "-nostdlib")
            zig("cc", *C_FLAGS, *bare, "probe.c", "-o", "probe.elf", cwd=work)
            ctypes.CDLL(str(work / "probe.so"))
    except (EdgeascError, ImportError, OSError) as error:
        remedy = "If its own cache is at fault, set ZIG_GLOBAL_CACHE_DIR to a folder of yours."
        return _State("broken", str(error), f"{_reinstall('ziglang')} {remedy}")
    version = importlib.metadata.version("ziglang")
    return _State("ok", f"Zig {version} builds for this computer and for Cortex-M")


def _libsndfile() -> _State:
    system = "Or install your system's libsndfile, 1.1 or later (Debian: libsndfile1)."
    remedy = f"{_reinstall('soundfile')} {system}"
    try:
        import soundfile
    except (ImportError, OSError) as error:
        return _State("broken", str(error), remedy)
    version = soundfile.__libsndfile_version__
    if lacking := sorted({"FLAC", "MP3", "OGG", "WAV"} - set(soundfile.available_formats())):
        return _State("broken", f"{version} is built without {', '.join(lacking)}", remedy)
    return _State("ok", f"{version}, with WAV, FLAC, OGG and MP3")


def _extra(extra: str) -> _State:
    if not has_extra(extra):
        return _State("absent", "not installed", extra_remedy(extra))
    try:
        return _State("ok", importlib.metadata.version(EXTRAS[extra]))
    except importlib.metadata.PackageNotFoundError:  # such as tensorflow-cpu
        return _State("ok", "installed")


def _renode() -> _State:
    from edgeasc.harness.renode_setup import SETTING, VERSION, installed_renode

    command = installed_renode()
    if command is None:
        remedy = (
            f"`edgeasc verify` installs {VERSION} into the cache when it first needs it (1 GB, "
            f"from conda-forge). Or set {SETTING} to your own."
        )
        return _State("absent", "not installed yet", remedy)
    if os.environ.get(SETTING):
        return _State("ok", f"your own, {command[0]}")
    if not (os.access(command[0], os.X_OK) and Path(command[-1]).is_file()):
        remedy = f"Remove {cache_folder('renode')}, and `edgeasc verify` installs it again."
        return _State("broken", "Some of its files are missing.", remedy)
    return _State("ok", f"{VERSION}, in the cache")


def _bossac() -> _State:
    from firmware_gen.firmware.flashing import BOSSAC_SETTING, find_bossac

    try:
        return _State("ok", find_bossac())
    except EdgeascError as error:
        if own := os.environ.get(BOSSAC_SETTING):
            return _State("broken", f"{BOSSAC_SETTING} is {own!r}, not a program", str(error))
        return _State("absent", "not found", str(error))


def _serial_ports() -> _State:
    ports = sorted(path for pattern in _USB_PORTS for path in DEVICES.glob(pattern))
    if not ports:
        return _State(
            "absent", "no USB serial port", "Plug a board in, with a cable that has data."
        )
    if denied := [port for port in ports if not os.access(port, os.R_OK | os.W_OK)]:
        remedy = " ".join(dict.fromkeys(_port_remedies(denied)))
        return _State("broken", f"you may not use {', '.join(map(str, denied))}", remedy)
    return _State("ok", ", ".join(map(str, ports)))


def _port_remedies(ports: list[Path]) -> Iterator[str]:
    for port in ports:
        remedy = "Add a udev rule that gives your group the port, and plug the board in again."
        with suppress(KeyError):  # a group without a name
            if port.stat().st_mode & 0o060 == 0o060 and port.group() not in ("root", "wheel"):
                join = f'sudo usermod -aG {shlex.quote(port.group())} "$USER"'
                remedy = f"Join the port's group with `{join}`, and log in again."
        yield remedy
