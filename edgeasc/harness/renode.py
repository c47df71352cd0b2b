"""Run a firmware image in Renode, with its UART on a pseudo-terminal and no socket."""

import io
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
import tty
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edgeasc.harness.renode_setup import renode_command
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import Board

# What tuned kernels take on the Cortex-M4 and M0+, before any wait states.
CYCLES_PER_INSTRUCTION = 1.5

START_SECONDS = 120

# Waits for this process to close its pipe or to die, by any signal, and then ends its own process
# group, which holds the emulator. SIGALRM ends that first, or it would still write to its folder.
_WATCHDOG = 'read -r _; trap "" ALRM; kill -ALRM 0; rm -rf -- "$1"; kill -KILL 0'


@contextmanager
def emulate(
    board: Board, platform: str, binary: bytes, *, sound: bytes | None = None
) -> Iterator[str]:
    """Start `binary` on a Renode `platform`, and yield the path of its serial port.

    The core runs one instruction for each count of its cycle counter. With `sound` (16-bit
    samples for the microphone) it runs at the board's real speed instead.
    """
    command = [*renode_command(), "--disable-gui", "--console", "--plain", "start.resc"]
    with ExitStack() as stack:
        work = Path(stack.enter_context(_plain_folder()))
        (work / "platform.repl").write_text(platform, encoding="utf-8")
        (work / "firmware.bin").write_bytes(binary)
        # Its microphone swaps the bytes of a last, unpaired sample.
        (work / "sound.raw").write_bytes(sound + bytes(len(sound) % 4) if sound else b"")
        (work / "start.resc").write_text(_script(board, listening=sound is not None))
        shutil.copy(Path(__file__).with_name("renode_bridge.ipy"), work / "bridge.py")
        emulator_end, host_end = (stack.enter_context(io.FileIO(end)) for end in os.openpty())
        tty.setraw(host_end.fileno())
        watchdog = stack.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG, "watchdog", work],
                stdin=subprocess.PIPE,
                process_group=0,
            )
        )
        renode = stack.enter_context(
            subprocess.Popen(
                command,
                bufsize=0,
                cwd=work,
                env=_environment(work, emulator_end.fileno()),
                pass_fds=[emulator_end.fileno()],
                stdin=subprocess.PIPE,
                stdout=stack.enter_context((work / "log").open("wb")),
                stderr=subprocess.STDOUT,
                process_group=watchdog.pid,
            )
        )
        stack.callback(os.killpg, watchdog.pid, signal.SIGKILL)
        emulator_end.close()  # so that the port fails at once if Renode dies
        _await_start(renode, work / "log")
        yield os.ttyname(host_end.fileno())


def _plain_folder() -> "tempfile.TemporaryDirectory[str]":
    """Return a folder for all that Renode reads, with no character that it would misread."""
    plain = re.fullmatch(r"[\w./-]+", tempfile.gettempdir(), re.ASCII)
    return tempfile.TemporaryDirectory(prefix="edgeasc-renode-", dir=None if plain else "/tmp")


def _script(board: Board, *, listening: bool) -> str:
    real_mips = max(1, int(board.clock_hz / CYCLES_PER_INSTRUCTION / 1e6))
    lines = [
        "logLevel 3",
        "mach create",
        "machine LoadPlatformDescription $CWD/platform.repl",
        f"sysbus LoadBinary $CWD/firmware.bin {board.flash_start:#x}",
        f"cpu VectorTableOffset {board.flash_start:#x}",
        "include $CWD/bridge.py",
        "emulation SetAdvanceImmediately true",
        'emulation SetGlobalQuantum "0.01"',
        *[f"cpu PerformanceInMips {real_mips}"] * listening,
        *["microphone SetInputFile $CWD/sound.raw"] * listening,
        'emulation RunFor "0.05"',  # until the UART is on, since it drops what comes before
        "start",
    ]
    return "\n".join(lines) + "\n"


def _environment(work: Path, terminal: int) -> dict[str, str]:
    return {
        **os.environ,
        "EDGEASC_TERMINAL": str(terminal),
        "TMPDIR": str(work),
        "XDG_CONFIG_HOME": str(work),  # apart from the user's own settings and history
        "DOTNET_EnableDiagnostics": "0",  # or .NET listens on a socket of its own
        "DOTNET_TieredPGO": "0",  # profiling costs a short run more than it gains
    }


def _await_start(renode: subprocess.Popen[bytes], log: Path) -> None:
    """Ask the monitor, which answers once the script has ended or failed."""
    assert renode.stdin
    with suppress(BrokenPipeError):
        renode.stdin.write(b"emulation IsStarted\n")
    deadline = time.monotonic() + START_SECONDS
    while True:
        waiting = renode.poll() is None and time.monotonic() < deadline
        text = log.read_text(errors="replace")
        if re.search(r"\bTrue\s*$", text, re.MULTILINE):
            return
        if not waiting or re.search(r"\bFalse\s*$", text, re.MULTILINE):
            raise EdgeascError(f"Renode did not start the firmware. It said:\n{text[-1500:]}")
        time.sleep(0.02)
