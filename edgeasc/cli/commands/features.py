"""`edgeasc features`."""

from pathlib import Path
from typing import get_args

import click

from edgeasc.cli.common import Result, reporting
from edgeasc.data.settings import Channels
from edgeasc.dsp.image_settings import IMAGE_KINDS
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE

_MOST_FILES = 12


@click.command("features")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option(
    "--plot", required=True, type=click.Path(path_type=Path), help="The picture to write."
)
@click.option("--size", type=click.IntRange(8, 1024), default=227, help="An image's side [227].")
@click.option(
    "--channels",
    type=click.Choice(get_args(Channels)),
    default="average",
    help="Average the channels, or lay them end to end [average].",
)
@reporting
def command(files: tuple[Path, ...], plot: Path, size: int, channels: Channels) -> Result:
    """Draw each file's scalogram, log-mel and MFCC images side by side."""
    from edgeasc.data.audio import load_audio, probe_audio, to_int16
    from edgeasc.dsp.images import check_length
    from edgeasc.plots.features import plot_features

    if len(files) > _MOST_FILES:
        raise EdgeascError(f"One picture holds up to {_MOST_FILES} files. Draw fewer at a time.")
    for file in files:
        seconds, count = probe_audio(file)
        try:
            check_length(round(seconds * SAMPLE_RATE) * (count if channels == "concatenate" else 1))
        except EdgeascError as error:
            raise EdgeascError(f"{file}: {error}") from None
    clips = [(file.name, to_int16(load_audio(file, channels=channels))) for file in files]
    plot_features(clips, size, plot)
    value = {"plot": plot, "files": files, "features": IMAGE_KINDS, "size": size}
    return Result(value, f"Drew {plot}.")
