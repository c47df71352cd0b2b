import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from edgeasc.data.build import build_dataset
from edgeasc.data.homes.apartment import load_apartment
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.synth import synthesise
from edgeasc.export import export_run
from edgeasc.harness.verification import verify_run
from edgeasc.models.stage import train_model
from edgeasc.recipe import load_recipe, revise
from edgeasc.run import open_run

pytestmark = pytest.mark.xdist_group("image networks")


def test_the_domestic_recipe_verifies_exactly_in_renode(home, tmp_path):
    settings = SynthSettings(seconds=2.5, one_level=True)
    apartment = load_apartment(home / "rooms.toml")
    synthesise(home / "dry", tmp_path / "corpus", settings, apartment=apartment)
    recipe = revise(load_recipe("domestic"), {"training": {"epochs": 15, "optimizer": "adam"}})
    with open_run(tmp_path / "run", recipe=recipe, create=True) as run:
        build_dataset(run, tmp_path / "corpus")
        train_model(run)
        export_run(run)
        summary = verify_run(run, clips=3)
    assert summary["exact_clips"] == summary["clips"] == 3 and not summary["failures"]

    interpreter = Interpreter(
        str(tmp_path / "run/model.tflite"), experimental_op_resolver_type=OpResolverType.BUILTIN_REF
    )
    depth = {tensor["index"]: tensor["shape"][-1:] for tensor in interpreter.get_tensor_details()}
    operators = interpreter._get_ops_details()
    convolutions = [op["inputs"] for op in operators if op["op_name"] == "CONV_2D"]
    groups = [(depth[x] // depth[kernel]).item() for x, kernel, _ in convolutions]
    assert groups == [1, 2, 1, 2, 2, 2, 2]
    assert sum(op["op_name"] == "LEAKY_RELU" for op in operators) == 9


@pytest.mark.parametrize("command", ["export", "verify", "listen", "predict a.wav"])
def test_a_board_is_refused_feature_images_with_the_reason(cli, tmp_path, command):
    with open_run(tmp_path, recipe="domestic-paper", create=True) as run:
        run.save_recipe()
    message = cli.refusal(*command.split(), "--run", tmp_path)
    assert "scalogram images" in message and "`domestic` recipe" in message
