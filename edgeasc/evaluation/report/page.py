"""Fill the report's templates, and write the page."""

from pathlib import Path
from typing import Any

import jinja2

from edgeasc import storage
from edgeasc.classifier import NETWORK
from edgeasc.evaluation.report import charts, findings
from edgeasc.evaluation.report.media import MAX_PLAYED_SECONDS, show_cut
from edgeasc.evaluation.report.stages import Stages, read_stages
from edgeasc.evaluation.results import PROTOCOLS, Results
from edgeasc.harness.renode import CYCLES_PER_INSTRUCTION
from edgeasc.recipe import recipe_text
from edgeasc.run import STAGES, Run
from edgeasc.standalone import write_generated
from firmware_gen import __version__

FILE = "report.html"


def write_report(run: Run, path: Path, *, audio: bool = True) -> Stages:
    """Write the page of what the run has so far, and return that.

    Without `audio`, the page holds no sound. It replaces an earlier report, and no other file.
    """
    stages = read_stages(run)
    values = {
        "name": run.path.resolve().name,
        "recipe": run.recipe,
        "recipe_text": recipe_text(run.recipe, run.path),
        "audio": audio,
        "stages": stages,
    }
    if stages.dataset and stages.counts:
        classes = stages.counts.classes.values()
        values["largest_class"] = max(each.train + each.validation + each.test for each in classes)
        clips = findings.example_clips(stages.dataset)
        values["examples"] = [show_cut(stages.dataset, clip, audio=audio) for clip in clips]
    if stages.results:
        values |= _model_values(stages.results, stages, audio=audio)
        values["model_digest"] = storage.file_digest(run.path / NETWORK)
    page = _templates().get_template("page.html.j2").render(values)
    # A folder's name need not be valid Unicode.
    write_generated({path.name: page.encode(errors="replace").decode()}, path.parent)
    return stages


def _model_values(results: Results, stages: Stages, *, audio: bool) -> dict[str, Any]:
    metrics, mistakes = results.metrics(), findings.worst_mistakes(results)
    cuts = {}
    if dataset := stages.dataset:
        clips = {clip.file: clip for clip in dataset.part("test")}
        files = (mistake.result.file for mistake in mistakes)
        cuts = {file: show_cut(dataset, clips[file], audio=audio) for file in files}
    verified = stages.verified
    return {
        "accuracies": {name: results.accuracy(name) for name in PROTOCOLS},
        "metrics": metrics,
        "matrix": findings.confusion_matrix(metrics),
        "mistakes": mistakes,
        "mistake_cuts": cuts,
        "on_all": findings.compare_precisions(results.test),
        "on_sent": verified and findings.compare_sent(results, dataset, verified["clips"]),
        "training_chart": charts.training_chart(results),
        "gain_chart": charts.gain_chart(results) if results.gains else None,
    }


def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        commas="{:,}".format,
        percent=lambda rate: f"{100 * rate:.1f} %",
        css_percent="{:.2%}".format,
    )
    environment.globals.update(
        version=__version__,
        with_interval=findings.with_interval,
        STAGES=STAGES,
        PROTOCOLS=PROTOCOLS,
        CYCLES_PER_INSTRUCTION=CYCLES_PER_INSTRUCTION,
        MAX_PLAYED_SECONDS=MAX_PLAYED_SECONDS,
    )
    return environment
