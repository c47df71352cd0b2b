"""`edgeasc listen`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeasc.cli.common import Result, reporting, run_option

if TYPE_CHECKING:
    from firmware_gen.library.decision import Decision


@click.command("listen")
@click.argument("audio", required=False, type=click.Path(path_type=Path))
@run_option
@click.option("--port", help="The board's serial port [none: Renode].")
@click.option(
    "--seconds",
    type=click.FloatRange(0.01, 24 * 3600),
    help="When to stop [at Ctrl-C, or the end].",
)
@click.option(
    "--record",
    metavar="WAV",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save what the microphone hears in this new file.",
)
@reporting
def command(
    audio: Path | None, run_path: Path, port: str | None, seconds: float | None, record: Path | None
) -> Result:
    """Show the firmware's live decisions.

    Without --port, Renode runs it at the board's real speed, and its microphone hears the file
    AUDIO, or else a few of the run's test recordings.
    """
    import msgspec

    from edgeasc.classifier import SYNTHETIC_NOTE
    from edgeasc.data.dataset import load_dataset
    from edgeasc.export import load_export
    from edgeasc.harness.listening import listen, playable, sampler
    from edgeasc.run import open_run

    if audio and port:
        raise click.UsageError("A board hears its own microphone. Give AUDIO or --port, not both.")
    with open_run(run_path) as run:
        export = load_export(run)
        source = port or (
            playable(audio, export.spec.samples) if audio else sampler(load_dataset(run))
        )
    heard = listen(export, source, seconds=seconds, record=record, on_decision=_show)

    where = f"on {port}" if port else "in Renode, at the board's estimated speed"
    lines = [f"{len(heard.decisions):,} decisions {where}, with {heard.overruns:,} overruns."]
    if heard.recorded_seconds:
        lines.append(f"Saved {heard.recorded_seconds:.1f} s in {record}.")
    if export.spec.synthetic:
        lines.append(SYNTHETIC_NOTE)
    failures = []
    if heard.overruns:
        failures.append(
            "The board cannot keep up. Raise `listen.stride_seconds` or `frontend.hop`."
        )
    if heard.lost_messages:
        lost = "blocks of 8 ms, saved as silence" if record else "decisions"
        rate = ", and that it runs at 340,000 baud or more" if record else ""
        failures.append(f"The link lost {heard.lost_messages:,} {lost}. Check the wiring{rate}.")
    value = msgspec.to_builtins(heard) | {"emulated": not port, "synthetic": export.spec.synthetic}
    return Result(value, "\n".join(lines), "\n".join(failures) or None)


def _show(decision: "Decision") -> None:
    from firmware_gen.library.decision import describe

    words = describe(decision.outcome, decision.label, decision.confidence)
    click.echo(f"{decision.start_s:8.1f} to {decision.end_s:8.1f} s  {words}")
