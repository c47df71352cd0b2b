"""`edgeasc flash`."""

from pathlib import Path

import click

from edgeasc.cli.common import Result, reporting, run_option


@click.command("flash")
@run_option
@click.option("--port", help="The probe's id, the UF2 drive or the serial port [the only one].")
@reporting
def command(run_path: Path, port: str | None) -> Result:
    """Program the board last exported. Its bootloader is never erased."""
    from edgeasc.export import FIRMWARE, load_export
    from edgeasc.run import EXPORT, open_run
    from firmware_gen.firmware.flashing import flash_board

    with open_run(run_path) as run:
        made = load_export(run).summary
        through = flash_board(made.board, run.folder(EXPORT) / FIRMWARE, port)
    return Result(
        {"board": made.board.name, "through": through, "flash_bytes": made.flash_bytes},
        f"Wrote {made.flash_bytes:,} bytes to the {made.board.title} through {through}.",
    )
