"""`edgeasc study`."""

from typing import Any

import click

from edgeasc.cli.common import Result
from edgeasc.cli.studying import remarks, study_options
from edgeasc.dsp.image_settings import IMAGE_KINDS, ImageKind


@click.group("study")
def command() -> None:
    """Repeat training and tabulate it.

    A study that was stopped resumes. Its table is kept in the run's `studies` folder.
    """


def seeds_option(default: int) -> Any:
    """Return the option that says how often each training is repeated."""
    return click.option(
        "--seeds",
        type=click.IntRange(1, 1000),
        default=default,
        show_default=True,
        help="Repeat each training with this many seeds.",
    )


@command.command("folds")
@seeds_option(1)
@click.option(
    "--folds",
    "count",
    type=click.IntRange(2, 100),
    default=5,
    show_default=True,
    help="How many folds to make, if the corpus has none.",
)
@study_options
def folds(seeds: int, count: int, **common: Any) -> Result:
    """Cross-validate a recipe on the corpus SOURCE."""
    import msgspec

    from edgeasc.cli.study_text import folds_text
    from edgeasc.studies.folds import study_folds
    from edgeasc.studies.study import open_study

    with open_study(**common) as study:
        found = study_folds(study, seeds=seeds, count=count)
    value = {f"{name}_accuracy": mean.value for name, mean in found.means["int8"].items()}
    text = "\n".join([folds_text(found), *remarks(found.synthetic, found.failures)])
    return Result(value | msgspec.to_builtins(found), text)


@command.command("segmentation")
@seeds_option(5)
@click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help="Compare only these, such as energy or renyi3-centred [the paper's five, and centring].",
)
@click.option("--one-split", is_flag=True, help="Test on one fold, where there are official ones.")
@study_options
def segmentation(seeds: int, methods: tuple[str, ...], one_split: bool, **common: Any) -> Result:
    """Compare ways of cutting clips, as the first paper's Table III does.

    A new run takes the `paper` recipe.
    """
    import msgspec

    from edgeasc.cli.study_text import methods_text
    from edgeasc.studies.methods import DEFAULT_METHODS, study_segmentation
    from edgeasc.studies.study import open_study

    with open_study(**common, default="paper") as study:
        found = study_segmentation(
            study, methods=methods or DEFAULT_METHODS, seeds=seeds, folds=not one_split
        )
    text = "\n".join([methods_text(found), *remarks(found.synthetic, found.failures)])
    return Result(msgspec.to_builtins(found), text)


@command.command("features")
@seeds_option(3)
@click.option(
    "--feature",
    "kinds",
    multiple=True,
    type=click.Choice(IMAGE_KINDS),
    default=IMAGE_KINDS,
    help="Compare only these [all].",
)
@study_options
def features(seeds: int, kinds: tuple[ImageKind, ...], **common: Any) -> Result:
    """Compare scalograms, log-mel images and MFCCs, as the second paper's Tables 3 and 4 do.

    The recipe is `domestic-small`, unless the run's own has feature images.
    """
    import msgspec

    from edgeasc.cli.study_text import features_text
    from edgeasc.studies.features import study_features
    from edgeasc.studies.study import open_study

    with open_study(**common, images=True) as study:
        found = study_features(study, kinds=kinds, seeds=seeds)
    text = "\n\n".join([*features_text(found), *remarks(found.synthetic, found.failures)])
    return Result(msgspec.to_builtins(found), text)


@command.command("networks")
@seeds_option(3)
@click.option(
    "--table", "tables", multiple=True, type=click.IntRange(5, 9), help="Make only these [all]."
)
@click.option(
    "--network",
    "names",
    multiple=True,
    metavar="ARCHITECTURE",
    help="Compare these instead, such as malexnet-33 or squeezenet.",
)
@study_options
def networks(seeds: int, tables: tuple[int, ...], names: tuple[str, ...], **common: Any) -> Result:
    """Compare AlexNets and compact networks, as the second paper's Tables 5 to 9 do.

    The recipe is `domestic-small`, unless the run's own has feature images.
    """
    import msgspec

    from edgeasc.cli.study_text import networks_text
    from edgeasc.studies.networks import study_networks
    from edgeasc.studies.study import open_study

    with open_study(**common, images=True) as study:
        found = study_networks(study, tables=tables, networks=names, seeds=seeds)
    text = "\n\n".join([*networks_text(found), *remarks(found.synthetic, found.failures)])
    return Result(msgspec.to_builtins(found), text)
