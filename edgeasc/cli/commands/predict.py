"""`edgeasc predict`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeasc.cli.common import Result, reporting, run_option

if TYPE_CHECKING:
    from edgeasc.prediction import Prediction

CLIP_SECONDS = 10.5  # a longer recording is printed as a timeline


@click.command("predict")
@click.argument(
    "files", metavar="FILE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@run_option
@click.option("--timeline", is_flag=True, help="Print a timeline for short files too.")
@click.option("--windows", is_flag=True, help="Print every window's decision, as the board does.")
@reporting
def command(files: tuple[Path, ...], run_path: Path, timeline: bool, windows: bool) -> Result:
    """Classify audio files on this computer, exactly as the board would.

    A file of up to 10 s gets one answer, from its louder windows. A longer one gets a timeline.
    """
    import msgspec
    from tqdm import tqdm

    from edgeasc.classifier import SYNTHETIC_NOTE, load_classifier
    from edgeasc.data.audio import AudioError
    from edgeasc.prediction import predict
    from edgeasc.run import open_run
    from firmware_gen.library.host import HostClassifier

    with open_run(run_path) as run:
        spec = load_classifier(run)
    classifier = HostClassifier(spec)
    lines: list[str] = []
    values, problems = [], []
    for file in tqdm(files, unit="file", delay=2, leave=False, disable=None):
        try:
            prediction = predict(file, classifier, run.recipe, keep_decisions=windows)
        except AudioError as error:
            problems.append(str(error))
            values.append({"file": file, "error": str(error)})
            continue
        values.append(msgspec.to_builtins(prediction, enc_hook=str) | {"synthetic": spec.synthetic})
        lines += _lines(prediction, timeline=timeline or prediction.seconds > CLIP_SECONDS)
    if spec.synthetic and lines:
        lines.append(SYNTHETIC_NOTE)
    return Result(values, "\n".join(lines), "\n".join(problems) or None)


def _lines(prediction: "Prediction", *, timeline: bool) -> Iterator[str]:
    from firmware_gen.library.decision import describe

    name = click.format_filename(prediction.file)
    if prediction.decisions or timeline:
        yield f"{name}:"
        for part in prediction.decisions or prediction.timeline:
            text = describe(part.outcome, part.label, getattr(part, "confidence", None))
            yield f"  {_clock(part.start_s)} to {_clock(part.end_s)}  {text}"
    else:
        yield f"{name}: {describe(prediction.outcome, prediction.label, prediction.confidence)}"


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes // 60}:{minutes % 60:02}:{tenths / 10:04.1f}"
