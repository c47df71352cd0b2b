"""`edgeasc segment`."""

from pathlib import Path

import click

from edgeasc.cli.common import Result, reporting, scheduler_option


@click.command("segment")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--method",
    metavar="M",
    help="renyi5 [default], renyi3 or any other order, jones-park, energy, random, or "
    "renyi5-unnormalised.",
)
@click.option("--seconds", type=float, help="The length of a segment [2].")
@click.option("--step", "step_seconds", type=float, help="Seconds between candidates [0.008].")
@click.option("--count", type=int, metavar="N", help="The best N that do not overlap [1].")
@click.option("--taper", type=click.Choice(["hermite", "dpss"]), help="The tapers [hermite].")
@click.option("--gate", type=float, help="Least share of the loudest window's energy [0.2].")
@click.option("--centre/--no-centre", default=None, help="Centre the cut on its event [yes].")
@click.option("--recipe", metavar="NAME_OR_FILE", help="Start from this recipe's [segment] table.")
@click.option(
    "--plot",
    metavar="PNG",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Draw the spectrograms, scores and cut. Several files get numbered pictures.",
)
@scheduler_option
@reporting
def command(
    files: tuple[Path, ...],
    recipe: str | None,
    plot: Path | None,
    scheduler: str | None,
    **options: object,
) -> Result:
    """Print each file's best segment."""
    from edgeasc.data.segmenting import segment_files
    from edgeasc.dsp.settings import SegmentSettings
    from edgeasc.recipe import as_table, load_recipe
    from firmware_gen.settings import to_settings

    base = as_table(load_recipe(recipe).segment) if recipe else {}
    given = {key: value for key, value in options.items() if value is not None}
    settings = to_settings(base | given, SegmentSettings, source="segment")
    found = segment_files(files, settings, plot=plot, scheduler=scheduler)
    lines = (f"{s.file}: {s.start_s:.3f} to {s.end_s:.3f} s, score {s.score:.3f}" for s in found)
    return Result([segment._asdict() for segment in found], "\n".join(lines))
