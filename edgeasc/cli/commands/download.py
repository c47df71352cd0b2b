"""`edgeasc download`."""

import shlex
import sys
from pathlib import Path

import click

from edgeasc.cli.common import Result, reporting


@click.command("download")
@click.argument("name", type=click.Choice(["esc10", "esc50", "tau2020"]))
@click.option(
    "--out",
    default="data",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the corpus's folder goes [data].",
)
@click.option("--mirror", metavar="URL", help="Fetch the same archives from this address.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask before starting.")
@reporting
def command(name: str, out: Path, mirror: str | None, yes: bool) -> Result:
    """Get a public corpus from its publisher."""
    from edgeasc.data.download import download, published

    corpus = published(name)
    click.echo(
        f"{corpus.title}\nSize: about {corpus.gigabytes:g} GB, from {mirror or corpus.url}\n"
        f"Licence: {corpus.licence}",
        err=True,
    )
    present = (out / corpus.folder).exists()
    if not (yes or present) and sys.stdin.isatty():
        click.confirm("Download it?", default=True, abort=True, err=True)
    folder = download(corpus, out, mirror=mirror)
    state = "exists already, and was left as it is" if present else "is ready"
    return Result(
        {"name": name, "path": folder, "licence": corpus.licence, "downloaded": not present},
        f"{folder} {state}. Next: edgeasc dataset {shlex.quote(str(folder))} --run runs/{name}",
    )
