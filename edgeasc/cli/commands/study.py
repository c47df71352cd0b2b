"""`edgeasc study`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeasc.cli.common import Result, recipe_option, reporting, run_option, scheduler_option, table
from edgeasc.dsp.image_settings import IMAGE_KINDS, ImageKind

if TYPE_CHECKING:
    from edgeasc.studies.study import Failure, Study


@click.group("study")
def command() -> None:
    """Repeat training and tabulate it.

    A study that was stopped resumes. Its table is kept in the run's `studies` folder.
    """


def study_options(function: Callable[..., Result]) -> Callable[..., None]:
    """Add what every study takes, which `opened` turns into a study."""
    source = click.argument("source", required=False, type=click.Path(path_type=Path))
    return source(run_option(recipe_option(scheduler_option(reporting(function)))))


def seeds_option(default: int) -> Any:
    """Return the option that says how often each training is repeated."""
    return click.option(
        "--seeds",
        type=click.IntRange(1, 1000),
        default=default,
        show_default=True,
        help="Repeat each training with this many seeds.",
    )


@contextmanager
def opened(
    source: Path | None,
    run_path: Path,
    recipe: str | None,
    scheduler: str | None,
    *,
    default: str | None = None,
) -> Iterator["Study"]:
    """Yield a study in the run. `default` names the recipe for a run that has none."""
    from edgeasc.run import open_run
    from edgeasc.studies.study import Study

    if not recipe and not (run_path / "recipe.toml").exists():
        recipe = default
    with open_run(run_path, recipe=recipe, create=True) as run:
        yield Study(run, source, scheduler=scheduler)


def remarks(synthetic: bool, failures: Sequence["Failure"]) -> list[str]:
    """Return the lines that end a study's output."""
    lines = [f"Failed, and left out of the means: {failure}" for failure in failures]
    if synthetic:
        lines.append("The audio is synthetic: accuracy on it says nothing about real recordings.")
    return lines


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

    from edgeasc.evaluation.results import PROTOCOLS
    from edgeasc.studies.folds import study_folds

    with opened(**common) as study:
        found = study_folds(study, seeds=seeds, count=count)
    by_fold = [
        (row.fold, row.seed, row.clips, *(f"{row.accuracy[name]:.1%}" for name in PROTOCOLS))
        for row in found.rows
    ]
    means = [
        (title, *(str(by_protocol[name]) for by_protocol in found.means.values()))
        for name, title in PROTOCOLS.items()
    ]
    lines = [
        table(by_fold, ("fold", "seed", "clips", *(name.replace("_", " ") for name in PROTOCOLS))),
        "",
        table(means, ("mean over folds (95 % interval)", *found.means)),
    ]
    if found.gains:
        row = ("int8, chosen segment", *(f"{point.accuracy:.1%}" for point in found.gains))
        lines += ["", table([row], ("gain", *(f"{point.gain_db:+g} dB" for point in found.gains)))]
    value = {f"{name}_accuracy": mean.value for name, mean in found.means["int8"].items()}
    text = "\n".join(lines + remarks(found.synthetic, found.failures))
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

    from edgeasc.evaluation.metrics import Estimate
    from edgeasc.studies.methods import DEFAULT_METHODS, study_segmentation

    with opened(**common, default="paper") as study:
        found = study_segmentation(
            study, methods=methods or DEFAULT_METHODS, seeds=seeds, folds=not one_split
        )

    def cell(rate: Estimate | None) -> str:
        return "-" if rate is None else rate.brief()

    labels = dict.fromkeys(label for row in found.rows for label in row.classes)
    rows = [(label, *(cell(row.classes.get(label)) for row in found.rows)) for label in labels]
    rows += [
        ("mean of classes", *(cell(row.mean) for row in found.rows)),
        ("mean of clips", *(cell(row.weighted_mean) for row in found.rows)),
        ("mean of clips, float", *(cell(row.float_weighted_mean) for row in found.rows)),
    ]
    lines = [
        table(rows, ("int8 recall, %", *(row.method for row in found.rows))),
        f"Means over {seeds} seeds, with 95 % intervals over the seeds.",
        *remarks(found.synthetic, found.failures),
    ]
    return Result(msgspec.to_builtins(found), "\n".join(lines))


@contextmanager
def opened_on_images(**common: Any) -> Iterator["Study"]:
    """Yield a study that, unless a recipe is named or the run has images, is `domestic-small`'s."""
    from msgspec.structs import replace

    from edgeasc.recipe import load_recipe

    with opened(**common, default="domestic-small") as study:
        if not common["recipe"] and not study.recipe.image.kind:
            study.recipe = replace(load_recipe("domestic-small"), data=study.recipe.data)
        yield study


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

    from edgeasc.cli.comparisons import features_text
    from edgeasc.studies.features import study_features

    with opened_on_images(**common) as study:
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

    from edgeasc.cli.comparisons import networks_text
    from edgeasc.studies.networks import study_networks

    with opened_on_images(**common) as study:
        found = study_networks(study, tables=tables, networks=names, seeds=seeds)
    text = "\n\n".join([*networks_text(found), *remarks(found.synthetic, found.failures)])
    return Result(msgspec.to_builtins(found), text)
