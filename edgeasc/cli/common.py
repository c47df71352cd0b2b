"""What all commands share: `--json`, clean errors, and the common options."""

import functools
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import click

from firmware_gen.errors import EdgeascError

SYNTHETIC = "The audio is synthetic: accuracy on it says nothing about real recordings."


class Result(NamedTuple):
    """What a command found: `value` for `--json`, and `text` for people."""

    value: Any
    text: str
    failure: str | None = None  # printed after the result, and makes the exit status 1


class Commands(click.Group):
    """A group whose `--json` holds for mistakes in the arguments too, which `reporting` misses."""

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command that was named."""
        as_json = "--json" in ctx.args
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if as_json:
                click.echo(json.dumps({"error": error.format_message()}))
            raise


run_option = click.option(
    "--run",
    "run_path",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The run's folder.",
)
recipe_option = click.option(
    "--recipe", metavar="NAME_OR_FILE", help="A built-in recipe or a TOML file [the run's own]."
)
optimize_option = click.option(
    "--optimize",
    type=click.Choice(["speed", "size"]),
    default="speed",
    show_default=True,
    help="Speed may spend flash on wider weights; size may not.",
)
skip_bad_option = click.option(
    "--skip-bad", is_flag=True, help="Leave out and list files that cannot be used."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Do the work on this Dask cluster."
)


def reporting(function: Callable[..., Result]) -> Callable[..., None]:
    """Give a command `--json`, print its result, and turn a user's mistake into a message."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
    @functools.wraps(function)
    def command(as_json: bool, **arguments: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        sys.unraisablehook = _repeat_lost_signal
        try:
            with _stdout_to_stderr() if as_json else nullcontext():
                result = function(**arguments)
        except (EdgeascError, OSError) as error:
            result = Result({"error": _explain(error)}, "", _explain(error))
        if as_json or result.text:
            click.echo(json.dumps(result.value, default=os.fspath) if as_json else result.text)
        if result.failure:
            raise click.ClickException(result.failure)

    return command


def table(rows: Iterable[Sequence[object]], headers: Sequence[str] = ()) -> str:
    """Lay out rows as text: the first column to the left, the others to the right."""
    from tabulate import tabulate

    cells = [[f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows]
    alignment = ["left", *["right"] * (len(cells[0]) - 1)] if cells else None
    return tabulate(cells, headers, disable_numparse=True, colalign=alignment)


def _repeat_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what a signal raises inside a finalizer, so send the signal again after it."""
    if lost.exc_type in (KeyboardInterrupt, SystemExit):
        number = signal.SIGINT if lost.exc_type is KeyboardInterrupt else signal.SIGTERM
        threading.Timer(0.05, os.kill, (os.getpid(), number)).start()
    else:
        sys.__unraisablehook__(lost)


def _explain(error: EdgeascError | OSError) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Keep standard output clear of whatever libraries and child processes print."""
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
