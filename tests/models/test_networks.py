import random
import sys

import numpy as np
import pytest

from edgeasc.models.features import Features
from edgeasc.models.networks import Block, build_network
from edgeasc.models.optimizers import make_optimizer, orthogonalised
from edgeasc.models.quantize import Converter, float_operators, quantize
from edgeasc.models.runtime import keras, tf
from edgeasc.models.settings import TrainingSettings
from edgeasc.models.training import new_network, untrained_model
from edgeasc.recipe import load_recipe, revise
from firmware_gen.compiler.compile import compile_model
from firmware_gen.errors import EdgeascError
from firmware_gen.firmware.boards import load_board
from firmware_gen.firmware.fitting import fit_firmware
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.library.footprint import frontend_instructions
from firmware_gen.library.spec import ClassifierSpec
from tests.models.corpus import quick_recipe

pytestmark = pytest.mark.xdist_group("models")


def test_the_paper_network_is_table_two():
    network = new_network(load_recipe("paper"), 4)
    assert network.input_shape == (None, 32, 32, 1)
    assert [(layer.output.shape[1:], layer.count_params()) for layer in network.layers] == [
        ((30, 30, 64), 640),
        ((28, 28, 32), 18_464),
        ((14, 14, 32), 0),
        ((6272,), 0),
        ((32,), 200_736),
        ((4,), 132),
    ]
    assert network.count_params() + 3 == 219_975  # the table counts 3 for the normalisation


def test_a_block_is_the_same_function_in_training_and_in_inference():
    block = Block(4, (3, 3), pool=(2, 2), name="block")
    block.normalise.momentum = 0.0  # inference then uses the last batch's statistics
    x = np.random.default_rng(0).standard_normal((8, 9, 7, 2), np.float32)
    trained = block(x, training=True)
    np.testing.assert_allclose(block(x, training=False), trained, atol=1e-5)


@pytest.mark.parametrize(
    "frontend",
    [
        {"hop": 16_000, "bands": 2},
        {"features": "mfcc"},
        {"features": "magnitude", "resize": [9, 33]},
    ],
)
def test_the_compact_network_takes_features_of_any_size(frontend):
    network = new_network(revise(load_recipe("compact"), {"frontend": frontend}), 3)
    assert network(np.zeros((2, *network.input_shape[1:]))).shape == (2, 3)


def test_the_compact_recipe_is_predicted_to_keep_its_budgets():
    recipe = load_recipe("compact")
    spec = ClassifierSpec(
        model=untrained_model(new_network(recipe, 10)),
        frontend=recipe.frontend,
        samples=recipe.segment.samples,
        normalisation=Normalisation((-60.0,), (20.0,)),
        labels=tuple("abcdefghij"),
    )
    for name in ("nrf52840dk", "nucleo_g0b1re"):
        board, drivers = load_board(name)
        limits = {"ram_budget": recipe.budget.ram_bytes, "flash_budget": recipe.budget.flash_bytes}
        library, image = fit_firmware(spec, recipe.listen, board, drivers, name="scene", **limits)
        assert image.ram_bytes <= 32 * 1024
        assert image.flash_bytes <= 128 * 1024
        instructions = library.network.instructions
        instructions += frontend_instructions(recipe.frontend, spec.samples, board.cpu)
        assert instructions <= (4e6 if board.cpu == "cortex-m4" else board.clock_hz / 1.5)


def test_first_weights_are_keras_own_for_the_seed_whoever_else_draws_random_numbers(monkeypatch):
    recipe = load_recipe("compact")
    keras.utils.set_random_seed(recipe.training.seed)
    expected = build_network(recipe.network, (*Features(recipe).shape, 1), 3)

    def interrupted(*arguments):
        random.random()  # as a Dask worker's event loop does
        return build_network(*arguments)

    monkeypatch.setattr("edgeasc.models.training.build_network", interrupted)
    for found, wanted in zip(new_network(recipe, 3).variables, expected.variables, strict=True):
        np.testing.assert_array_equal(found.numpy(), wanted.numpy())


def test_features_too_small_for_a_network_are_refused():
    recipe = revise(load_recipe("paper"), {"frontend": {"resize": [3, 3]}})
    with pytest.raises(EdgeascError, match="cannot take features of 3 x 3"):
        new_network(recipe, 4)


@pytest.mark.parametrize("function", ["small", "with_softmax_layer", "with_sigmoid"])
def test_a_users_final_softmax_is_not_applied_twice(architecture, function):
    network = new_network(quick_recipe(network={"architecture": architecture(function)}), 3)
    logits = network(np.random.default_rng(0).normal(0, 5, (4, *network.input_shape[1:])))
    assert np.min(logits) < 0


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("wrong_outputs", "3 logits"),
        ("absent", "defines no 'absent'"),
        ("with_nested_softmax", "ends in a softmax"),
        ("with_softmax_operator", "ends in a softmax"),
        ("with_named_outputs", "failed: TypeError"),
    ],
)
def test_a_users_mistaken_architecture_is_explained(architecture, function, message):
    with pytest.raises(EdgeascError, match=message):
        new_network(quick_recipe(network={"architecture": architecture(function)}), 3)


def test_an_unknown_architecture_lists_the_choices():
    with pytest.raises(EdgeascError, match="compact, paper"):
        quick_recipe(network={"architecture": "compat"})


@pytest.mark.parametrize(
    ("function", "message"), [("with_sine", "left SIN in floating point"), ("recurrent", "LSTM")]
)
def test_what_has_no_int8_form_is_refused_by_name(architecture, function, message):
    network = new_network(quick_recipe(network={"architecture": architecture(function)}), 3)
    with pytest.raises(EdgeascError, match=message):
        untrained_model(network)


def test_a_deep_untrained_network_compiles_and_keeps_its_weights(architecture):
    network = new_network(quick_recipe(network={"architecture": architecture("deep")}), 3)
    before = network.get_weights()
    compile_model(untrained_model(network), cpu="portable")
    np.testing.assert_equal(network.get_weights(), before)


def test_a_network_beyond_any_memory_is_refused(monkeypatch):
    monkeypatch.setattr("edgeasc.models.training.build_network", lambda *_: np.empty(2**58))
    with pytest.raises(EdgeascError, match="more memory"):
        new_network(quick_recipe(), 3)


def test_an_operator_that_the_converter_lacks_is_named_and_the_converter_goes_on():
    features = keras.Input((4, 4, 1))
    noise = np.ones((2, 4, 4, 1), np.float32)
    strange = keras.layers.Lambda(tf.math.digamma, output_shape=(4, 4, 1))(features)
    with pytest.raises(EdgeascError, match="no form for Digamma"):
        quantize(keras.Model(features, keras.layers.Flatten()(strange)), noise)
    plain = keras.Model(features, keras.layers.Dense(2)(keras.layers.Flatten()(features)))
    assert float_operators(quantize(plain, noise)) == []


def test_a_converter_that_aborts_is_a_clear_error():
    aborting = Converter((sys.executable, "-c", "import os; input(); os.abort()"))
    network = new_network(quick_recipe(), 3)
    for _ in range(2):  # the dead child is replaced
        with pytest.raises(EdgeascError, match="converter aborted"):
            aborting(network, np.zeros((1, *network.input_shape[1:]), np.float32))


@pytest.mark.parametrize("shape", [(72, 16), (9, 40)])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_the_values(shape):
    matrix = np.random.default_rng(0).standard_normal(shape, np.float32)
    matrix *= np.geomspace(1, 10, shape[1], dtype=np.float32)
    u, _, vt = np.linalg.svd(matrix, full_matrices=False)
    core = u.T @ orthogonalised(tf.constant(matrix)).numpy() @ vt.T
    np.testing.assert_allclose(core, np.eye(len(core)), atol=0.35)
    np.testing.assert_allclose(core, np.diag(np.diag(core)), atol=1e-3)


def test_the_linear_schedule_rises_to_the_rate_and_falls_to_zero():
    optimizer, rates = make_optimizer(TrainingSettings(learning_rate=0.01), 1000), []
    for step in (0, 50, 525, 999):
        optimizer.iterations.assign(step)
        rates.append(float(optimizer.learning_rate))
    assert rates == pytest.approx([0, 0.01, 0.005, 0], abs=2e-4)
