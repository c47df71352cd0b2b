"""`edgeasc verify`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from edgeasc.cli.common import Result, recipe_option, reporting, run_option, table


@click.command("verify")
@run_option
@recipe_option
@click.option("--port", help="The board's serial port [none: Renode].")
@click.option("--clips", type=click.IntRange(min=1), help="How many test clips to send [all].")
@click.option("--profile", is_flag=True, help="Measure each layer too.")
@reporting
def command(
    run_path: Path, recipe: str | None, port: str | None, clips: int | None, profile: bool
) -> Result:
    """Stream test clips to the firmware, and compare it with the host byte for byte.

    It fails on any difference, and on anything over the recipe's budget.
    """
    from edgeasc.harness.verification import verify_run
    from edgeasc.run import open_run

    with open_run(run_path, recipe=recipe) as run:
        summary = verify_run(run, port=port or None, clips=clips, profile=profile)
    return Result(summary, "\n".join(_lines(summary)), "\n".join(summary["failures"]) or None)


def _lines(found: dict[str, Any]) -> Iterator[str]:
    from edgeasc.harness.renode import CYCLES_PER_INSTRUCTION

    emulated = found["emulated"]
    unit = "instructions" if emulated else "cycles"
    estimate = f" (estimated, at {CYCLES_PER_INSTRUCTION} cycles an instruction)" * emulated
    stack = f"{found['stack_bytes']:,} of stack"
    if found["stack_used_bytes"] is not None:
        stack += f", of which the clips used {found['stack_used_bytes']:,}"
    yield f"Verified {found['board']}" + " in Renode" * emulated
    yield f"Exact      {found['exact_clips']} of {found['clips']} clips"
    yield f"Accuracy   {found['accuracy']:.1%}" + " (on synthetic audio)" * found["synthetic"]
    for title, part in (("Front end", "frontend"), ("Network", "network")):
        yield f"{title:<10} {found[f'{part}_{unit}']:,} {'emulated ' * emulated}{unit}"
    yield f"Latency    {found['latency_ms']:.1f} ms{estimate}"
    yield f"RAM        {found['ram_bytes']:,} bytes, with {stack}"
    yield f"Flash      {found['flash_bytes']:,} bytes"
    if found["retries"]:
        yield f"Link       {found['retries']:,} messages had to be repeated"
    if "layers" in found:
        keys = ("name", "kernel", "macs", "instructions", "measured")
        headers = ("Layer", "Kernel", "MACs", "Predicted instructions", f"Measured {unit}")
        yield "\n" + table(([layer[key] for key in keys] for layer in found["layers"]), headers)
