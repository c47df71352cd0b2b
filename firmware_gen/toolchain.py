"""The bundled C compiler (Zig's clang and lld), for Cortex-M and for the host."""

import ctypes
import hashlib
import json
import platform
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

import ziglang

from firmware_gen.cache import cache_folder
from firmware_gen.cpus import find_cpu
from firmware_gen.errors import EdgeascError

Sources = Mapping[str, str]  # file name to text

C_FLAGS = ("-std=c99", "-O2", "-Wall", "-Wextra", "-Werror")


def zig(*arguments: str | Path, cwd: Path | None = None) -> None:
    """Run one of the compiler's commands, such as `cc` or `objcopy`."""
    program = Path(ziglang.__file__).with_name("zig")
    done = subprocess.run([program, *arguments], cwd=cwd, capture_output=True, text=True)
    if done.returncode:
        raise EdgeascError(f"The C compiler failed:\n{done.stderr.strip()}")


def target_flags(cpu: str) -> tuple[str, ...]:
    """Return the flags of `zig cc` for a bare Cortex-M core such as `cortex-m4`."""
    # The DSP instructions are an option of the M33, which GCC assumes and Zig does not.
    features = "+dsp" if find_cpu(cpu).isa == "dsp" else ""
    return ("-target", "thumb-freestanding-eabi", f"-mcpu={cpu.replace('-', '_')}{features}")


def write_sources(sources: Sources, folder: Path) -> None:
    """Write each source under `folder`."""
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def host_library(sources: Sources) -> ctypes.CDLL:
    """Build the `.c` files among `sources` for this computer, once, and load them."""
    # The build is tuned to this processor, so computers that share a home folder build their own.
    identity = json.dumps([sorted(sources.items()), C_FLAGS, platform.node(), platform.machine()])
    library = cache_folder("host") / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.so"
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=library.parent) as name:
            work = Path(name)
            write_sources(sources, work)
            units = sorted(unit for unit in sources if unit.endswith(".c"))
            zig("cc", *C_FLAGS, "-g0", "-shared", "-fPIC", *units, "-o", "built.so", cwd=work)
            (work / "built.so").replace(library)
    return ctypes.CDLL(str(library))
