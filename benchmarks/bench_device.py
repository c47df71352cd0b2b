"""Firmware for each board, and the harness against Renode's own serial terminal."""

import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
from msgspec.structs import replace

from benchmarks.linear_classifier import fit
from benchmarks.tflite_builder import Builder
from edgeasc.cli.common import table
from edgeasc.harness import renode
from edgeasc.harness.device import Device, open_link
from edgeasc.recipe import load_recipe
from firmware_gen.firmware.boards import DEFAULT, board_names, load_board
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.firmware.image import platform_text
from firmware_gen.library.settings import ListenSettings

CLIPS = 5
LISTEN = ListenSettings()


def paper_classifier(clips):
    """The paper's front end and network, with random weights."""
    spec = fit(load_recipe("paper").frontend, dict(zip("abcd", clips, strict=False)))
    b = Builder((1, *spec.frontend.shape(spec.samples), 1))
    x = b.conv(b.conv(b.input, 64, padding="valid"), 32, padding="valid")
    x = b.dense(b.reshape(b.pool(x, "MAX_POOL_2D"), (1, -1)), 32, "relu")
    return replace(spec, model=b.finish(b.unary(b.dense(x, 4), "SOFTMAX")))


def clocks():
    """Return the wall time, and the processor time of this process and its emulator."""
    own = psutil.Process()
    return time.perf_counter(), sum(sum(p.cpu_times()[:2]) for p in (own, *own.children()))


def seconds(pair):
    return "{:.2f} ({:.2f})".format(*pair)


def emulated(spec, clips, board, drivers, image, terminal=None):
    """Return the clocks' seconds to start, their medians for a clip, and the last answer."""
    times = [clocks()]
    with (
        renode.emulate(board, platform_text(board, drivers), image.binary) as port,
        open_link(terminal or port, board.uart.baud, timeout=120, lossless=True) as link,
    ):
        device = Device(link, spec, LISTEN)
        times.append(clocks())
        for clip in clips:
            answer = device.classify(clip)
            times.append(clocks())
    start, *each = np.diff(times, axis=0)
    return start, np.median(each, axis=0), answer


def with_stock_terminal(*arguments):
    """Return the seconds for a clip with Renode's own terminal in place of the bridge."""
    script = renode._script
    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder) / "uart")
        stock = f'emulation CreateUartPtyTerminal "t" "{path}" true\nconnector Connect uart t'
        with mock.patch.object(
            renode,
            "_script",
            lambda *a, **k: script(*a, **k).replace("include $CWD/bridge.py", stock),
        ):
            return emulated(*arguments, terminal=path)[1]


def main() -> None:
    clips = np.random.default_rng(0).normal(0, 1000, (CLIPS, 32_000)).astype(np.int16)
    spec, rows = paper_classifier(clips), []
    for name in board_names():
        board, drivers = load_board(name)
        began = time.perf_counter()
        image = fit_firmware(spec, LISTEN, board, drivers, name="scene")[1]
        built = time.perf_counter() - began
        start, each, answer = emulated(spec, clips, board, drivers, image)
        sizes = (image.flash_bytes, image.ram_bytes, answer.frontend_count, answer.network_count)
        rows.append((name, *sizes, f"{built:.1f}", seconds(start), seconds(each)))
        if name == DEFAULT:
            ours, stock = each, with_stock_terminal(spec, clips, board, drivers, image)
    print(
        "The paper's front end and network, on synthetic noise; counts are emulated instructions."
    )
    headers = (
        "Board",
        "Flash",
        "RAM",
        "Front end",
        "Network",
        "Build s",
        "Start s (CPU)",
        "Clip s (CPU)",
    )
    print(table(rows, headers))
    print(
        f"\nA clip on {DEFAULT}: {seconds(ours)} s. Through Renode's own terminal: "
        f"{seconds(stock)} s, or {stock[0] / ours[0]:.1f}x as long."
    )
