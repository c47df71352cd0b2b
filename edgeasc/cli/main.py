"""The `edgeasc` command."""

import importlib
import pkgutil

import click

from edgeasc.cli import commands
from edgeasc.cli.common import Commands
from firmware_gen import __version__


@click.group(
    cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__)
def main() -> None:
    """From recordings to a tested acoustic scene classifier on a Cortex-M board.

    The usual order is dataset, train, export, verify, flash.
    """


for module in pkgutil.iter_modules(commands.__path__):
    main.add_command(importlib.import_module(f"{commands.__name__}.{module.name}").command)
