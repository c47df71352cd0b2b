"""The export stage: a run's classifier as a C library, and as firmware for one board."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from edgeasc.classifier import load_classifier
from edgeasc.run import EXPORT, Run
from firmware_gen import __version__
from firmware_gen.compiler.compile import Layer
from firmware_gen.compiler.kernels.kernel import Optimize
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware import boards
from firmware_gen.firmware.boards import Board, Uf2
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.firmware.flashing import uf2_image
from firmware_gen.firmware.image import platform_text
from firmware_gen.library.emit import DEFAULT_NAME
from firmware_gen.library.package import package_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec
from firmware_gen.settings import to_settings
from firmware_gen.toolchain import write_sources

FIRMWARE = "firmware"


class Summary(msgspec.Struct, frozen=True):
    """The export stage's summary. The sizes are the linked image's, and RAM includes the stack."""

    board: Board
    name: str
    fingerprint: str
    synthetic: bool
    flash_bytes: int
    ram_bytes: int
    stack_bytes: int
    arena_bytes: int
    layers: tuple[Layer, ...]


@dataclass(frozen=True)
class Export:
    """All that talking to an exported firmware takes. It outlives the run's lock."""

    summary: Summary
    spec: ClassifierSpec
    listen: ListenSettings
    binary: bytes
    platform: str | None  # for Renode


def export_run(
    run: Run,
    board: str | Path = boards.DEFAULT,
    *,
    name: str = DEFAULT_NAME,
    optimize: Optimize = "speed",
    microphone_pins: tuple[str, ...] = (),
) -> Summary:
    """Write the library and the firmware, with the fastest plan that fits the board and budget.

    `microphone_pins` are the clock, the data and perhaps the power, in place of the board's.
    """
    facts, drivers = boards.load_board(board)
    if microphone_pins:
        facts = _rewired(facts, microphone_pins)
    spec, listen, budget = load_classifier(run), run.recipe.listen, run.recipe.budget
    library, image = fit_firmware(
        spec,
        listen,
        facts,
        drivers,
        name=name,
        optimize=optimize,
        ram_budget=budget.ram_bytes,
        flash_budget=budget.flash_bytes,
    )
    summary = Summary(
        board=facts,
        name=name,
        fingerprint=spec.fingerprint.hex(),
        synthetic=spec.synthetic,
        flash_bytes=image.flash_bytes,
        ram_bytes=image.ram_bytes,
        stack_bytes=image.stack_bytes,
        arena_bytes=library.network.arena_bytes,
        layers=library.network.layers,
    )
    images = {"elf": image.elf, "hex": image.hex, "bin": image.binary}
    if isinstance(facts.flashing, Uf2):
        images["uf2"] = uf2_image(image.binary, facts.flash_start, facts.flashing.family)
    with run.write(EXPORT, {"edgeasc": __version__, "optimize": optimize}) as draft:
        write_sources(package_library(library, spec, listen), draft.path)
        write_sources(image.sources, draft.path / FIRMWARE / "src")
        if platform := platform_text(facts, drivers):
            write_sources({boards.PLATFORM: platform}, draft.path / FIRMWARE)
        for kind, content in images.items():
            (draft.path / FIRMWARE / f"firmware.{kind}").write_bytes(content)
        draft.summary = msgspec.to_builtins(summary)
        options = (
            ("board", str(board), boards.DEFAULT),
            ("name", name, DEFAULT_NAME),
            ("optimize", optimize, "speed"),
            ("microphone", ",".join(microphone_pins), ""),
        )
        draft.options = [f"--{key}={value}" for key, value, usual in options if value != usual]
    return summary


def load_export(run: Run) -> Export:
    """Return a run's export, or refuse if it is missing, stale or altered."""
    run.recipe.image.require_device()
    summary = msgspec.convert(run.require(EXPORT).summary, Summary)
    folder = run.folder(EXPORT) / FIRMWARE
    platform = folder / boards.PLATFORM
    return Export(
        summary=summary,
        spec=load_classifier(run),
        listen=run.recipe.listen,
        binary=(folder / "firmware.bin").read_bytes(),
        platform=platform.read_text(encoding="utf-8") if platform.exists() else None,
    )


def _rewired(board: Board, pins: tuple[str, ...]) -> Board:
    if board.microphone is None:
        raise EdgeascError(f"{board.name} has no microphone driver. Choose an nRF52840 board.")
    if len(pins) not in (2, 3):
        raise EdgeascError("Give the microphone's pins as CLOCK,DATA or CLOCK,DATA,POWER.")
    table = msgspec.to_builtins(board)
    table["microphone"] |= dict(zip(("clock", "data", "power"), (*pins, None), strict=False))
    return to_settings(table, Board, source="The microphone's pins")
