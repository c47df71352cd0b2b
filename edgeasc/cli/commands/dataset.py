"""`edgeasc dataset`."""

from pathlib import Path

import click

from edgeasc.cli.common import (
    SYNTHETIC,
    Result,
    recipe_option,
    reporting,
    run_option,
    scheduler_option,
    skip_bad_option,
    table,
)


@click.command("dataset")
@click.argument("source", required=False, type=click.Path(path_type=Path))
@run_option
@recipe_option
@click.option("--test-fold", type=int, metavar="K", help="Test on this official fold [the last].")
@skip_bad_option
@scheduler_option
@reporting
def command(
    source: Path | None,
    run_path: Path,
    recipe: str | None,
    test_fold: int | None,
    skip_bad: bool,
    scheduler: str | None,
) -> Result:
    """Cut recordings into a dataset of clips, split by group.

    SOURCE is a folder with one subfolder per class, a table of clips, or a TAU/DCASE, ESC-50 or
    UrbanSound8K folder. Without it, a run keeps its source, and a new run gets synthetic scenes.
    """
    import msgspec

    from edgeasc.data.build import build_dataset
    from edgeasc.run import DATASET, open_run

    with open_run(run_path, recipe=recipe, create=True) as run:
        summary = build_dataset(
            run, source, test_fold=test_fold, skip_bad=skip_bad, scheduler=scheduler
        )
    rows = [
        (label, c.train, c.validation, c.test, c.groups, f"{c.padding_share:.1%}")
        for label, c in summary.classes.items()
    ]
    kind = "synthetic recordings" if summary.synthetic else "recordings"
    lines = [
        table(rows, ("class", "train", "validation", "test", "groups", "padding")),
        "",
        f"{summary.clips:,} clips of {run.recipe.segment.seconds:g} s from {summary.recordings:,} "
        f"{kind} ({summary.cut:,} cut now) are in {run.folder(DATASET)}.",
    ]
    if summary.test_fold is not None:
        lines.append(f"The test partition is fold {summary.test_fold}.")
    if summary.synthetic:
        lines.append(SYNTHETIC)
    lines += [*summary.notes, *(f"Skipped {line}." for line in summary.skipped)]
    return Result(msgspec.to_builtins(summary), "\n".join(lines))
