"""`edgeasc export`."""

from pathlib import Path
from typing import Literal

import click

from edgeasc.cli.common import Result, optimize_option, recipe_option, reporting, run_option, table


@click.command("export")
@run_option
@recipe_option
@click.option(
    "--board",
    metavar="NAME_OR_FOLDER",
    default="nrf52840dk",
    show_default=True,
    help="One of `edgeasc boards`, or your own.",
)
@click.option("--name", default="scene", show_default=True, help="The C library's prefix.")
@optimize_option
@click.option("--microphone", metavar="CLOCK,DATA[,POWER]", help="Pins, such as P0.26,P0.27.")
@reporting
def command(
    run_path: Path,
    recipe: str | None,
    board: str,
    name: str,
    optimize: Literal["speed", "size"],
    microphone: str | None,
) -> Result:
    """Write the C library and a board's firmware images.

    It takes the fastest plan that fits the board and the recipe's budget.
    """
    import msgspec

    from edgeasc.classifier import SYNTHETIC_NOTE
    from edgeasc.export import FIRMWARE, export_run
    from edgeasc.run import EXPORT, open_run

    pins = tuple(pin.strip() for pin in microphone.split(",")) if microphone else ()
    with open_run(run_path, recipe=recipe) as run:
        made = export_run(run, board, name=name, optimize=optimize, microphone_pins=pins)
        folder, budget = run.folder(EXPORT), run.recipe.budget
    images = {path.suffix[1:]: path for path in sorted((folder / FIRMWARE).glob("firmware.*"))}
    memories = (
        ("Flash", made.flash_bytes, made.board.flash_bytes, budget.flash_bytes),
        ("RAM", made.ram_bytes, made.board.ram_bytes, budget.ram_bytes),
    )
    rows = [
        (what, used, size, f"{used / size:.1%}", cap or "-") for what, used, size, cap in memories
    ]
    lines = [
        f"Firmware for the {made.board.title} ({made.board.name}):",
        table(rows, ("Bytes", "Used", "Board", "Share", "Budget")),
        f"Of the RAM, {made.arena_bytes:,} is the arena and {made.stack_bytes:,} the stack.",
        f"Images:  {folder / FIRMWARE / 'firmware'}.{{{','.join(images)}}}",
        f"Library: {folder / 'library'} (CMake), {folder / 'arduino'} (Arduino)",
        *[SYNTHETIC_NOTE] * made.synthetic,
    ]
    value = msgspec.to_builtins(made) | {
        "board": made.board.name,
        "folder": folder,
        "images": images,
    }
    return Result(value, "\n".join(lines))
