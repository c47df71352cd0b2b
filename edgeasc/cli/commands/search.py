"""`edgeasc search`."""

import shlex
from pathlib import Path
from typing import Any

import click

from edgeasc.cli.common import Result, table
from edgeasc.cli.studying import remarks, study_options

_POSITIVE = click.FloatRange(0, 1e9, min_open=True)


@click.command("search")
@click.option("--board", required=True, metavar="NAME_OR_FOLDER", help="The board to fit.")
@click.option("--max-latency-ms", type=_POSITIVE, help="For one clip [the recipe's budget].")
@click.option("--max-ram-bytes", type=click.IntRange(1), help="[the recipe's budget]")
@click.option("--max-flash-bytes", type=click.IntRange(1), help="[the recipe's budget]")
@click.option("--minutes", type=_POSITIVE, default=10, show_default=True, help="The time limit.")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Also write the recipe here."
)
@study_options
def command(
    board: str,
    max_latency_ms: float | None,
    max_ram_bytes: int | None,
    max_flash_bytes: int | None,
    minutes: float,
    out: Path | None,
    **common: Any,
) -> Result:
    """Find the most accurate front end and network size that fits a board.

    It trains briefly on SOURCE (by default, the run's corpus), chooses on validation clips, and
    writes the winner as a recipe. Run it again to go on from where its time ended.
    """
    import msgspec

    from edgeasc import storage
    from edgeasc.studies.search import PLOT, RECIPE, search
    from edgeasc.studies.search_plot import plot_search
    from edgeasc.studies.study import open_study

    limits = {
        "latency_ms": max_latency_ms,
        "ram_bytes": max_ram_bytes,
        "flash_bytes": max_flash_bytes,
    }
    budget = {key: limit for key, limit in limits.items() if limit is not None}
    with open_study(**common) as study:
        found = search(study, board, budget=budget, seconds=60 * minutes)
        recipe, plot = study.folder / RECIPE, study.folder / PLOT
        plot_search(found, plot)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        storage.write_bytes(out, recipe.read_bytes())
    rows = [
        (
            c.name,
            c.instructions,
            f"{c.latency_ms:.1f}",
            c.ram_bytes,
            c.flash_bytes,
            str(c.accuracy or "not tried"),
        )
        for c in found.candidates
    ]
    lines = [
        table(rows, ("size", "instructions", "ms", "RAM", "flash", "validation accuracy")),
        "Instructions and times are predicted; `edgeasc verify` measures them.",
        "",
        f"The winner is {found.winner}. The plot is {plot}.",
        f"Use it with `--recipe {shlex.quote(str(out or recipe))}`.",
        *remarks(found.synthetic, found.failures),
    ]
    return Result(
        msgspec.to_builtins(found) | {"recipe": out or recipe, "plot": plot}, "\n".join(lines)
    )
