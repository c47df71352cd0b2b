"""`edgeasc synth`."""

from dataclasses import asdict
from pathlib import Path

import click

from edgeasc.cli.common import Result, reporting, scheduler_option, table

_PATH = click.Path(path_type=Path)


@click.command("synth")
@click.argument("dry_sources", type=_PATH)
@click.option("--out", required=True, type=_PATH, help="The corpus's folder.")
@click.option("--class", "classes", multiple=True, help="Take this class; repeat for more [all].")
@click.option("--noise", type=_PATH, help="A folder or table of background noises [generated].")
@click.option(
    "--noise-class", "noise_classes", multiple=True, help="Take this kind of noise [all]."
)
@click.option("--apartment", type=_PATH, help="A TOML file of rooms [the built-in six].")
@click.option("--scenes", type=int, help="Scenes of each dry recording [1].")
@click.option("--seconds", type=float, help="The length of a clip [5].")
@click.option("--snr", "snr_db", type=float, nargs=3, help="The noise levels in dB [15 20 25].")
@click.option("--one-level", is_flag=True, help="Record a training node at one level, not four.")
@click.option("--overlap", type=float, help="The share of scenes with a second sound [0].")
@click.option("--seed", type=int, help="The seed of every random choice [0].")
@scheduler_option
@reporting
def command(
    dry_sources: Path,
    out: Path,
    noise: Path | None,
    apartment: Path | None,
    scheduler: str | None,
    **options: object,
) -> Result:
    """Make a four-channel corpus of domestic sounds from dry recordings.

    DRY_SOURCES is a folder or a table of clips, as for `edgeasc dataset`. After an interruption,
    the same command goes on where it stopped.
    """
    from edgeasc.data.homes.apartment import load_apartment
    from edgeasc.data.homes.settings import SynthSettings
    from edgeasc.data.homes.synth import synthesise
    from edgeasc.data.splits import PARTITIONS
    from firmware_gen.settings import to_settings

    given = {key: value for key, value in options.items() if value is not None}
    settings = to_settings(given, SynthSettings, source="The options")
    summary = synthesise(
        dry_sources,
        out,
        settings,
        noise=noise,
        apartment=load_apartment(apartment),
        scheduler=scheduler,
    )
    rows = [(label, *counts.values()) for label, counts in summary.classes.items()]
    lines = [table(rows, ("class", *PARTITIONS)), ""]
    if summary.left_out:
        lines.append(
            "Dry recordings left out, as silent or by the given split: "
            f"{len(summary.left_out):,} (--json lists them)."
        )
    lines.append(f"{out} holds {summary.clips:,} synthetic clips, {summary.written:,} of them new.")
    return Result(asdict(summary), "\n".join(lines))
