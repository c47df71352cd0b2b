import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from tflite_micro.python.tflite_micro import runtime

from edgeasc.classifier import load_classifier
from edgeasc.data.dataset import load_dataset
from edgeasc.evaluation.results import load_results
from edgeasc.models import quantize, training
from edgeasc.models.examples import Examples
from edgeasc.models.features import Features
from edgeasc.models.fit import fit
from edgeasc.models.stage import outside_inputs, train_model
from edgeasc.run import MODEL, open_run
from firmware_gen.errors import EdgeascError
from firmware_gen.library.host import HostClassifier
from tests.models.corpus import PITCHES, new_run, quick_recipe, write_corpus

pytestmark = pytest.mark.xdist_group("models")

OLD_RUNTIME = """
import json, sys
import numpy as np
from tflite_runtime.interpreter import Interpreter
assert np.__version__.startswith("1.")
interpreter, scores = Interpreter(sys.argv[1]), []
interpreter.allocate_tensors()
for features in np.load(sys.argv[2]):
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], features)
    interpreter.invoke()
    scores += interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()
print(json.dumps(scores))
"""
PAPER = {
    "frontend": {"features": "magnitude", "resize": [32, 32]},
    "network": {"architecture": "paper"},
    "training": {"epochs": 4, "optimizer": "adam", "augment": {"enabled": False}},
}


def trained(path, corpus, **changes):
    with open_run(new_run(path, corpus, **changes)) as run:
        train_model(run)
    return path


@pytest.fixture(scope="module")
def compact(tmp_path_factory, corpus):
    return trained(tmp_path_factory.mktemp("compact") / "a run", corpus)


@pytest.fixture(scope="module", params=["compact", "paper"])
def scored(request, tmp_path_factory, corpus, compact):
    """A model's path, its test inputs, and the int8 scores that training stored for them."""
    path = compact
    if request.param == "paper":
        path = trained(tmp_path_factory.mktemp("paper") / "run", corpus, **PAPER)
    with open_run(path) as run:
        dataset, results, spec = load_dataset(run), load_results(run), load_classifier(run)
    features = HostClassifier(spec).features(dataset.pcm(dataset.part("test")))
    scores = np.array([clip.scores["int8"].segment for clip in results.test]) * 256 - 128
    return path / "model.tflite", features[:, np.newaxis, ..., np.newaxis], scores


def test_train_prints_each_class_under_its_own_name(cli, compact):
    printed = cli.run("train", "--run", compact).stdout
    assert all(label in printed for label in PITCHES)
    found = cli.json("train", "--run", compact)
    assert found["segment_accuracy"] == found["float"]["segment_accuracy"] == 1
    assert found["metrics"]["int8"]["confusion"] == (6 * np.eye(3)).tolist()
    assert found["random_window_accuracy"] < found["gated_window_accuracy"]
    with open_run(compact) as run:
        spec, results = load_classifier(run), load_results(run)
    for clip in results.test:
        assert clip.source.startswith(f"{PITCHES[spec.labels[clip.truth]]}-")
    assert 1 / 3 < spec.unsure_below <= 2 / 3
    assert results.curve[-1].step == 120
    assert results.curve[-1].loss < results.curve[0].loss


def test_the_stored_scores_are_tflite_micros(scored):
    model, inputs, scores = scored
    interpreter = runtime.Interpreter.from_file(str(model))
    for features, expected in zip(inputs, scores, strict=True):
        interpreter.set_input(features, 0)
        interpreter.invoke()
        np.testing.assert_array_equal(interpreter.get_output(0)[0], expected)


def test_the_model_runs_in_litert(scored):
    model, inputs, scores = scored
    interpreter = Interpreter(str(model))
    interpreter.allocate_tensors()
    for features, expected in zip(inputs, scores, strict=True):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], features)
        interpreter.invoke()
        found = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])[0]
        np.testing.assert_allclose(found, expected, atol=8)


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="tflite-runtime ends at Python 3.11")
def test_the_model_runs_in_tflite_runtime_with_numpy_1(scored, tmp_path):
    model, inputs, scores = scored
    np.save(tmp_path / "inputs.npy", inputs)
    command = [sys.executable, "-m", "uv", "run", "--isolated", "--no-project"]
    command += ["--python", os.path.realpath(sys.executable)]
    command += ["--with", "tflite-runtime==2.14.0", "--with", "numpy==1.26.4"]
    command += ["python", "-c", OLD_RUNTIME, model, "inputs.npy"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), scores, atol=8)


def test_a_killed_training_resumes_and_gives_the_same_model(corpus, compact, tmp_path, capsys):
    path = new_run(tmp_path / "run", corpus)
    eager = "from edgeasc.models import fit; fit.CHECKPOINT_SECONDS = 0\n"
    eager += "from edgeasc.cli.main import main; main()"
    with subprocess.Popen(
        [sys.executable, "-c", eager, "train", "--run", path],
        env=os.environ | {"EDGEASC_JOBS": "1"},
    ) as child:
        while child.poll() is None and not list(path.glob(".work/training/[!.]*.npz")):
            time.sleep(0.005)
        child.kill()
    assert child.returncode == -signal.SIGKILL
    assert not (path / "model.tflite").exists()
    with open_run(path) as run:
        train_model(run)
    assert int(re.search(r"(\d+)/120", capsys.readouterr().err)[1]) > 0
    assert (path / "model.tflite").read_bytes() == (compact / "model.tflite").read_bytes()


def test_test_clips_do_not_shape_the_classifier(corpus, compact, tmp_path):
    other = shutil.copytree(corpus, tmp_path / "corpus")
    for path in other.glob("*.wav"):
        if int(path.stem.split("-")[1]) % 3 == 2:  # the last fold
            content = path.read_bytes()
            path.write_bytes(content[:44] + (np.frombuffer(content[44:], "<i2") // 9).tobytes())
    with open_run(trained(tmp_path / "run", other)) as run, open_run(compact) as own:
        assert load_classifier(run) == load_classifier(own)
        assert load_results(run).test != load_results(own).test


def test_a_users_architecture_trains_and_an_edit_retrains(corpus, architecture, tmp_path, cli):
    source = shutil.copy(architecture("small").removesuffix(":small"), tmp_path / "own net.py")
    path = trained(tmp_path / "run", corpus, network={"architecture": f"{source}:small"})
    source.write_text("raise SystemError('this code ran')")
    with open_run(path) as run:
        with pytest.raises(EdgeascError, match=r"stale.*own net.py is not the file"):
            load_results(run)
        with pytest.raises(EdgeascError, match="this code ran"):
            train_model(run)
    source.unlink()
    with open_run(path) as run:
        assert train_model(run).accuracy().value > 0.9
    assert cli.json("predict", corpus / "900-2.wav", "--run", path)[0]["label"] == "=1+1"


@pytest.mark.parametrize("kept_in", ["project", "project/run"])
def test_a_moved_run_finds_its_architecture(corpus, architecture, tmp_path, kept_in):
    folder = tmp_path / kept_in
    path = new_run(tmp_path / "project/run", corpus)
    shutil.copy(architecture("small").removesuffix(":small"), folder / "net.py")
    (folder / "mine.toml").write_text(
        (path / "recipe.toml").read_text().replace('"compact"', '"net.py:small"')
    )
    with open_run(path, recipe=folder / "mine.toml") as run:
        inputs = outside_inputs(run.recipe)
        with run.write(MODEL, inputs) as draft:
            (draft.path / "model.tflite").touch()
    with open_run(path.rename(tmp_path / "alone")) as run:
        assert outside_inputs(run.recipe) == inputs
        assert run.is_current(MODEL, inputs)
    run.path.rename(path)
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    for recipe in (None, next(moved.rglob("mine.toml"))):
        with open_run(moved / "run", recipe=recipe) as run:
            assert run.is_current(MODEL, inputs)


def test_a_training_does_not_start_from_the_weights_that_it_replaces(compact):
    recipe = quick_recipe(training={"starting_weights": str(compact / "model/weights.npz")})
    with open_run(compact, recipe=recipe) as run, pytest.raises(EdgeascError, match="Name a copy"):
        train_model(run)


def test_a_short_training_ends_with_the_statistics_of_its_data(corpus, tmp_path):
    with open_run(new_run(tmp_path / "run", corpus, training={"epochs": 4})) as run:
        examples = Examples(load_dataset(run), Features(run.recipe))
    network = training.new_network(run.recipe, 3)
    validation = examples.calibration(3)
    fit(
        network, examples, run.recipe.training, validation=validation, checkpoint=tmp_path / "c.npz"
    )
    inputs = np.concatenate([examples.batch(step)[0] for step in range(examples.steps)])
    block = network.get_layer("conv1")
    pooled = block.pool(block.convolve(inputs)).numpy()
    np.testing.assert_allclose(
        block.normalise.moving_mean.numpy(), pooled.mean((0, 1, 2)), atol=0.01
    )
    np.testing.assert_allclose(
        block.normalise.moving_variance.numpy(), pooled.var((0, 1, 2)), rtol=0.2
    )


def test_recordings_shorter_than_a_clip_train(tmp_path):
    corpus = write_corpus(tmp_path / "corpus", seconds=0.3, burst=0.2)
    with open_run(trained(tmp_path / "run", corpus, data={"max_short_share": 1})) as run:
        assert min(load_results(run).accuracies().values()) > 0.9


def test_a_missing_architecture_file_is_named(corpus, tmp_path):
    with pytest.raises(EdgeascError, match=r"`network.architecture` names /.*nowhere.py"):
        trained(tmp_path / "run", corpus, network={"architecture": "nowhere.py:build"})


def test_a_model_that_quantization_breaks_is_not_left_for_export(architecture, compact, tmp_path):
    path = shutil.copytree(compact, tmp_path / "run")
    recipe = quick_recipe(
        network={"architecture": architecture("fragile")}, training={"learning_rate": 0.05}
    )
    with open_run(path, recipe=recipe) as run:
        with pytest.raises(EdgeascError, match=r"Quantization broke.*McNemar"):
            train_model(run)
        with pytest.raises(EdgeascError, match="stale"):
            load_classifier(run)


def test_a_converters_abort_leaves_no_output(corpus, tmp_path, monkeypatch):
    aborting = quantize.Converter((sys.executable, "-c", "import os; os.abort()"))
    monkeypatch.setattr(training, "quantize", aborting)
    with open_run(new_run(tmp_path / "run", corpus, training={"epochs": 1})) as run:
        with pytest.raises(EdgeascError, match="converter aborted"):
            train_model(run)
        assert not run.folder(MODEL).exists()
    assert not list(tmp_path.rglob("*.tflite"))
