"""A run's stages are whole or absent, never stale, and never cost a user's file."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from edgeasc.recipe import load_recipe, revise
from edgeasc.run import DATASET, EXPORT, MODEL, open_run
from firmware_gen.errors import EdgeascError

# Replaces the model, and dies at once on the given change to the file system.
DYING = """
import os, sys
from edgeasc.run import MODEL, open_run
left = int(sys.argv[2])
def die(event, _):
    global left
    left -= event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
    if left == 0:
        os._exit(9)
with open_run(sys.argv[1]) as run:
    sys.addaudithook(die)
    with run.write(MODEL, {}) as draft:
        (draft.path / "model.tflite").write_text("new")
        (draft.path / "extra").write_text("new")
"""


def write(run, stage, text):
    with run.write(stage, {}) as draft:
        for name in ("model.tflite", "extra"):
            (draft.path / name).write_text(text)


@pytest.fixture
def trained(tmp_path):
    with open_run(tmp_path / "my run", create=True) as run:
        write(run, DATASET, "data")
        write(run, MODEL, "old")
    return run.path


def test_a_kill_at_any_point_leaves_the_old_stage_or_the_new(trained, tmp_path):
    (trained / "model" / "notes.txt").write_text("mine")
    outcomes = []
    for point in range(1, 100):
        copy = shutil.copytree(trained, tmp_path / str(point))
        status = subprocess.run([sys.executable, "-c", DYING, copy, str(point)]).returncode
        with open_run(copy) as run:
            run.require(MODEL)
        files = "model.tflite", "model/model.tflite", "model/extra"
        (outcome,) = {(copy / name).read_text() for name in files}
        assert (copy / "model" / "notes.txt").read_text() == "mine"
        outcomes.append(outcome)
        if status == 0:
            break
    assert outcomes[0] == "old"
    assert outcomes[-2:] == ["new", "new"]


def test_a_failure_keeps_the_old_stage_and_recipe(trained):
    with open_run(trained, recipe="paper") as run, pytest.raises(OSError), run.write(DATASET, {}):
        raise OSError(28, "No space left on device")
    with open_run(trained) as run:
        assert run.recipe == load_recipe()
        run.require(MODEL)


def test_a_changed_setting_is_named(trained):
    recipe = revise(load_recipe(), {"frontend": {"hop": 320}})
    with open_run(trained, recipe=recipe) as run:
        run.require(DATASET)
        with pytest.raises(EdgeascError, match=r"`frontend.hop` was \d+ and is now 320.*train"):
            run.require(MODEL)


def test_a_changed_setting_of_an_inner_table_is_named_alone(trained):
    recipe = revise(load_recipe(), {"training": {"augment": {"copies": 3}}})
    message = "stale: `training.augment.copies` was 64 and is now 3. Run"
    with open_run(trained, recipe=recipe) as run, pytest.raises(EdgeascError, match=message):
        run.require(MODEL)


def test_a_remedy_keeps_the_recipe_that_was_named(trained):
    remedy = r"edgeasc dataset --run '.*' --recipe paper`"
    with open_run(trained, recipe="paper") as run, pytest.raises(EdgeascError, match=remedy):
        run.require(MODEL)


def test_a_new_dataset_makes_all_later_stages_stale(trained):
    with open_run(trained) as run:
        with run.write(EXPORT, {}) as draft:
            draft.options = ["--board=my board"]
        write(run, DATASET, "data")
        assert run.is_current(EXPORT, {})
        write(run, DATASET, "other data")
        with pytest.raises(EdgeascError, match="its dataset has changed"):
            run.require(EXPORT)
        write(run, MODEL, "new")
        with pytest.raises(EdgeascError, match=r"export --run '.*my run' '--board=my board'`"):
            run.require(EXPORT)


def test_an_altered_file_is_refused(trained):
    (trained / "model.tflite").write_text("another model")
    with open_run(trained) as run, pytest.raises(EdgeascError, match="was changed"):
        run.require(MODEL)


def test_a_run_can_move_and_lose_its_dataset(trained, tmp_path):
    moved = trained.rename(tmp_path / "elsewhere")
    shutil.rmtree(moved / "dataset")
    with open_run(moved) as run:
        assert sorted(run.require(MODEL).files) == ["extra", "model.tflite"]


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(EdgeascError, match="holds other files"), open_run(tmp_path, create=True):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_another_programs_run_json_does_not_make_a_run(tmp_path):
    (tmp_path / "run.json").write_text('{"version": 1}')
    with pytest.raises(EdgeascError, match="not a run"), open_run(tmp_path, create=True):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


@pytest.mark.parametrize("name", ["export/extra", "model.tflite"])
def test_a_users_file_is_never_replaced(name, tmp_path):
    with open_run(tmp_path, create=True) as run:
        (tmp_path / "export").mkdir()
        (tmp_path / name).write_text("mine")
        with pytest.raises(EdgeascError, match="in the way"):
            write(run, MODEL if name == "model.tflite" else EXPORT, "generated")
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["run.json", "model/stage.json"])
def test_a_newer_format_is_refused(trained, name):
    document = json.loads((trained / name).read_text())
    (trained / name).write_text(json.dumps(document | {"version": 2}))
    with pytest.raises(EdgeascError, match="Upgrade edgeasc"), open_run(trained) as run:
        run.require(MODEL)


def test_a_second_command_waits_for_the_first(trained):
    with open_run(trained):
        second = subprocess.Popen(
            [sys.executable, "-c", DYING, trained, "999"], stderr=subprocess.PIPE
        )
        assert b"Waiting" in second.stderr.readline()
        time.sleep(0.2)
        assert (trained / "model.tflite").read_text() == "old"
    second.communicate()
    assert (trained / "model.tflite").read_text() == "new"


def test_a_missing_stage_names_every_command_that_it_waits_for(tmp_path):
    with open_run(tmp_path, create=True) as run:
        with pytest.raises(EdgeascError, match=r"`edgeasc dataset SOURCE .*then `edgeasc train"):
            run.require(MODEL)
        write(run, DATASET, "data")
        with pytest.raises(EdgeascError, match=r"Run `edgeasc train .*then `edgeasc export"):
            run.require(EXPORT)
