"""Which stages the page shows, the device's sections, and the command."""

import json
import os
import shlex
import shutil

import pytest

from benchmarks.bench_report import invented_run
from edgeasc.classifier import load_classifier, save_classifier
from edgeasc.data.dataset import load_dataset
from edgeasc.evaluation.report.stages import read_stages
from edgeasc.evaluation.results import ClipResult, CurvePoint, Results, Scores
from edgeasc.export import export_run
from edgeasc.harness.verification import verify_run
from edgeasc.recipe import Recipe, recipe_text, revise
from edgeasc.run import MODEL, VERIFY, open_run
from firmware_gen.errors import EdgeascError
from tests.device.runs import make_run
from tests.report.pages import Page, report

pytestmark = pytest.mark.xdist_group("report")


@pytest.fixture(scope="module")
def verified(tmp_path_factory):
    """A run verified in Renode on two of its three test clips. As float, it misses the first."""
    path = make_run(tmp_path_factory.mktemp("verified"))
    with open_run(path) as run:
        spec, clips = load_classifier(run), load_dataset(run).part("test")

        def scores(label):
            chances = tuple(float(label == each) for each in spec.labels)
            return Scores(chances, chances, (spec.labels.index(label),), (1.0,))

        test = tuple(
            ClipResult(c.file, c.source, spec.labels.index(c.label), (0,), (True,), both)
            for c in clips
            for guess in [clips[1].label if c is clips[0] else c.label]
            for both in [{"float": scores(guess), "int8": scores(c.label)}]
        )
        facts = dict.fromkeys(
            ("parameters", "model_bytes", "training_clips", "training_seconds"), 1
        )
        with run.write(MODEL, {}) as draft:
            save_classifier(draft.path, spec)
            Results(
                labels=spec.labels,
                synthetic=False,
                curve=(CurvePoint(1, 1, 1, 1, 1),),
                validation=(),
                test=test,
                gains=(),
                **facts,
            ).save(draft.path)
        export_run(run)
        verify_run(run, clips=2, profile=True)
    return path


@pytest.fixture
def run(verified, tmp_path):
    return shutil.copytree(verified, tmp_path / "a moved 'run'")


def change(run, **tables):
    (run / "recipe.toml").write_text(recipe_text(revise(Recipe(), tables)))


def stages(path):
    with open_run(path) as run:
        return read_stages(run)


def test_the_device_is_compared_on_the_clips_that_it_got(run):
    page = report(run)
    rows = {
        title: [cell.split(" %")[0] for cell in row]
        for title, row in page.rows("precisions").items()
    }
    assert rows == {
        "All 3 test clips": ["66.7", "100.0", "–"],
        "The 2 sent to the device": ["50.0", "100.0", "100.0"],
    }
    assert "quantization lost 0 and gained 1" in page.text("device")
    assert "No hardware took part" in page.text("device")

    found = json.loads((run / "verify/stage.json").read_text())["summary"]
    assert page.rows("memory")["RAM"][:3] == [f"{found['ram_bytes']:,}", "–", "262,144"]
    assert page.rows("work")["Network"][0] == f"{found['network_instructions']:,}"
    *layers, _ = page.rows("layers").values()
    assert [row[2] for row in layers] == [f"{layer['measured']:,}" for layer in found["layers"]]
    assert "Emulated instructions" in page.text("layers")
    assert "hardware cycles" not in page.text().lower()


def test_a_boards_cycles_and_its_failures_are_shown(run):
    with open_run(run) as opened:
        found = opened.require(VERIFY).summary
        with opened.write(VERIFY, {}) as draft:
            draft.summary = {key.replace("instructions", "cycles"): found[key] for key in found} | {
                "emulated": False,
                "clips": 3,
                "exact_clips": 2,
                "accuracy": 2 / 3,
                "differences": [{"file": "<u>.wav", "features": 7, "outputs": 1}],
                "failures": ["1 of 3 clips differ from the host."],
            }
    page = report(run)
    assert "verify: failed" in page.text()
    assert "Verification failed. 1 of 3 clips differ" in page.text()
    assert page.rows("precisions")["All 3 test clips"][2].startswith("66.7 %")
    assert page.rows("differences") == {"<u>.wav": ["7", "1"]}
    assert "Hardware cycles" in page.text("work")
    assert "emulate" not in page.text().lower()


@pytest.mark.parametrize(
    ("tables", "shown", "key"),
    [
        ({"segment": {"gate": 0.5}}, [], "segment.gate"),
        ({"training": {"seed": 9}}, ["dataset"], "training.seed"),
        ({"listen": {"hysteresis": 0.3}}, ["dataset", "model"], "listen.hysteresis"),
        ({"budget": {"ram_bytes": 1000}}, ["dataset", "model", "export"], "budget.ram_bytes"),
    ],
)
def test_a_stale_stage_is_never_shown(run, tables, shown, key):
    change(run, **tables)
    page = report(run)
    signs = {"dataset": "partitions", "model": "confusion", "export": "layers", "verify": "work"}
    assert [stage for stage, table in signs.items() if page.find(table) is not None] == shown
    assert page.text().count(key) == 1
    commands = page.find("device").find(".//pre").text.splitlines()
    expected = ["dataset", "train", "export", "verify"][len(shown) :]
    assert list(map(shlex.split, commands)) == [["edgeasc", c, "--run", str(run)] for c in expected]
    assert ("over 1,000" in page.text()) == ("budget" in tables)


@pytest.mark.parametrize(
    ("file", "shown"),
    [
        ("dataset/manifest.csv", ["model", "export", "verify"]),
        ("model.tflite", ["dataset"]),
        ("export/firmware/firmware.bin", ["dataset", "model"]),
        ("verify/stage.json", ["dataset", "model", "export"]),
    ],
)
def test_an_altered_stage_is_left_out_with_what_rests_on_it(run, file, shown):
    (run / file).write_text("changed")
    found = stages(run)
    assert found.shown == shown
    assert file in next(iter(found.gaps.values())).reason


def test_a_model_is_shown_without_its_dataset(tmp_path):
    run = invented_run(tmp_path / "run", "abc", 60)
    shutil.rmtree(run / "dataset")
    page = report(run)
    assert "edgeasc dataset SOURCE --run" in page.text("data")
    assert page.find("mistakes").findall(".//article")
    assert page.root.find(".//audio") is None


def test_a_model_that_no_board_runs_asks_for_no_export(run):
    change(run, image={"kind": "scalogram"})
    page = report(run)
    assert "A board cannot compute this recipe's scalogram images" in page.text("cost")
    assert "edgeasc export" not in page.text()


def test_only_an_earlier_report_is_replaced(tmp_path):
    run = tmp_path / os.fsdecode(b"caf\xe9")
    with open_run(run, create=True):
        (run / "report.html").write_text("my notes")
    with pytest.raises(EdgeascError, match="not generated by edgeasc"):
        report(run)
    assert (run / "report.html").read_text() == "my notes"
    (run / "report.html").unlink()
    assert report(run).html == report(run).html


def test_the_command_works_without_tensorflow(run, cli, tmp_path):
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('TensorFlow was imported')")
    shutil.rmtree(run / "verify")
    out, environment = tmp_path / "new/page.html", os.environ | {"PYTHONPATH": str(tmp_path)}
    value = cli.json("report", "--run", run, "--out", out, "--no-audio", env=environment)
    assert value["shown"] == ["dataset", "model", "export"]
    command = shlex.join(["edgeasc", "verify", "--run", str(run)])
    assert value["missing"] == {"verify": {"commands": [command], "reason": None}}
    assert value["bytes"] == out.stat().st_size
    assert Page(out.read_text(encoding="utf-8")).root.find(".//audio") is None
