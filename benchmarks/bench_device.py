"""Firmware for each board, and the harness against Renode's own serial terminal."""

import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np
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

CLIPS = 6
LISTEN = ListenSettings()


def paper_classifier(clips):
    """The paper's front end and network, with random weights."""
    spec = fit(load_recipe("paper").frontend, dict(zip("abcd", clips, strict=False)))
    b = Builder((1, *spec.frontend.shape(spec.samples), 1))
    x = b.conv(b.conv(b.input, 64, padding="valid"), 32, padding="valid")
    x = b.dense(b.reshape(b.pool(x, "MAX_POOL_2D"), (1, -1)), 32, "relu")
    return replace(spec, model=b.finish(b.unary(b.dense(x, 4), "SOFTMAX")))


def emulated(spec, clips, board, drivers, image, terminal=None):
    """Return the seconds to start, the median seconds for a clip, and the last answer."""
    times = [time.perf_counter()]
    with (
        renode.emulate(board, platform_text(board, drivers), image.binary) as port,
        open_link(terminal or port, board.uart.baud, timeout=120, lossless=True) as link,
    ):
        device = Device(link, spec, LISTEN)
        times.append(time.perf_counter())
        for clip in clips:
            answer = device.classify(clip)
            times.append(time.perf_counter())
    start, *each = np.diff(times)
    return start, np.median(each), answer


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
        rows.append((name, *sizes, f"{built:.1f}", f"{start:.1f}", f"{each:.2f}"))
        if name == DEFAULT:
            ours, stock = each, with_stock_terminal(spec, clips, board, drivers, image)
    print(
        "The paper's front end and network, on synthetic noise; counts are emulated instructions."
    )
    headers = ("Board", "Flash", "RAM", "Front end", "Network", "Build s", "Start s", "Clip s")
    print(table(rows, headers))
    print(
        f"\nA clip on {DEFAULT}: {ours:.2f} s, and {stock:.2f} s through Renode's own terminal "
        f"({stock / ours:.1f}x)."
    )
