"""`edgeasc report`."""

from pathlib import Path

import click

from edgeasc.cli.common import Result, reporting, run_option


@click.command("report")
@run_option
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The page to write [report.html in the run].",
)
@click.option("--no-audio", is_flag=True, help="Leave the sound of the recordings out.")
@reporting
def command(run_path: Path, out: Path | None, no_audio: bool) -> Result:
    """Write one self-contained HTML page about a run.

    It shows the stages that the run has so far, and names the commands that add the rest.
    """
    import msgspec

    from edgeasc.evaluation.report.page import FILE, write_report
    from edgeasc.run import open_run

    path = out or run_path / FILE
    with open_run(run_path) as run:
        stages = write_report(run, path, audio=not no_audio)
    size = path.stat().st_size
    lines = [f"Wrote {path} ({size / 1e6:.1f} MB)."]
    for name, gap in stages.gaps.items():
        remedy = f"Run `{gap.commands[-1]}`." if gap.commands else None
        lines.append(" ".join(filter(None, (f"Not shown: {name}.", gap.reason, remedy))))
    value = {
        "report": path,
        "bytes": size,
        "synthetic": stages.synthetic,
        "shown": stages.shown,
        "missing": msgspec.to_builtins(stages.gaps),
    }
    return Result(value, "\n".join(lines))
