"""`edgeasc compile`."""

from pathlib import Path
from typing import Literal

import click

from edgeasc.cli.common import Result, optimize_option, reporting, table
from firmware_gen.cpus import CPUS


@click.command("compile")
@click.argument("model", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--out",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder for the C files.",
)
@click.option("--cpu", required=True, type=click.Choice(list(CPUS), case_sensitive=False))
@optimize_option
@click.option("--name", default="model", show_default=True, help="The prefix of files and symbols.")
@click.option("--ram-bytes", type=click.IntRange(1), help="The most RAM to use, stack included.")
@click.option("--flash-bytes", type=click.IntRange(1), help="The most flash to use.")
@reporting
def command(
    model: Path,
    out: Path,
    cpu: str,
    optimize: Literal["speed", "size"],
    name: str,
    ram_bytes: int | None,
    flash_bytes: int | None,
) -> Result:
    """Compile any int8 .tflite model to C."""
    from dataclasses import asdict, astuple

    from edgeasc.standalone import read_model_file, write_generated
    from firmware_gen.compiler.compile import compile_model

    compiled = compile_model(
        read_model_file(model),
        cpu=cpu,
        optimize=optimize,
        name=name,
        ram_bytes=ram_bytes,
        flash_bytes=flash_bytes,
    )
    write_generated(compiled.files, out)
    ram = compiled.arena_bytes + compiled.stack_bytes
    rows = [(f"{i} {layer.name}", *astuple(layer)[1:]) for i, layer in enumerate(compiled.layers)]
    rows.append(("all", "", compiled.macs, compiled.instructions, compiled.flash_bytes, ram))
    text = (
        f"{table(rows, ('layer', 'kernel', 'MACs', 'predicted instructions', 'flash', 'RAM'))}\n\n"
        f"RAM is an arena of exactly {compiled.arena_bytes:,} bytes, which the layers share, and "
        f"up to {compiled.stack_bytes} of stack. Flash is an upper estimate.\n"
        f"Wrote {', '.join(compiled.files)} to {out}."
    )
    value = asdict(compiled) | {"macs": compiled.macs, "instructions": compiled.instructions}
    return Result(value | {"files": [out / file for file in compiled.files]}, text)
