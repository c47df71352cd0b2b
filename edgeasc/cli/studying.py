"""What `edgeasc study` and `edgeasc search` share."""

from collections.abc import Callable, Sequence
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
)


def study_options(function: Callable[..., Result]) -> Callable[..., None]:
    """Add what every study takes: the arguments of `open_study`."""
    source = click.argument("source", required=False, type=click.Path(path_type=Path))
    return source(run_option(recipe_option(skip_bad_option(scheduler_option(reporting(function))))))


def remarks(synthetic: bool, failures: Sequence[object]) -> list[str]:
    """Return the lines that end a study's output."""
    lines = [f"Failed, and left out of the means: {failure}" for failure in failures]
    return [*lines, SYNTHETIC] if synthetic else lines
