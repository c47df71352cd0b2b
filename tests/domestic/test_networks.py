import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

from edgeasc import EdgeascError
from edgeasc.models.family import build_family
from edgeasc.models.family_layers import CrossChannelNormalisation, convolution
from edgeasc.models.family_settings import FamilySettings
from edgeasc.models.quantize import float_operators, quantize
from edgeasc.models.runtime import keras, tf
from edgeasc.models.settings import NetworkSettings
from edgeasc.models.transfer import apply_rate_factors, load_starting_weights, save_weights

pytestmark = pytest.mark.xdist_group("image networks")


def full_size(architecture, **family):
    network = NetworkSettings(architecture, family=FamilySettings(**family))
    with keras.StatelessScope(initialize_variables=False):  # shapes without their memory
        return build_family(network, (227, 227, 1), 11)


def small(architecture="malexnet-33", *, classes=3, colours=1, **family):
    family = FamilySettings(stem_kernel=3, stem_stride=2, **family)
    network = NetworkSettings(architecture, width=0.1, family=family)
    return build_family(network, (32, 32, colours), classes)


def images(count=4):
    return np.random.default_rng(0).normal(size=(count, 32, 32, 1)).astype(np.float32)


@pytest.mark.parametrize(
    ("architecture", "family", "published_mb"),
    [
        ("malexnet-33", {}, 14.33),
        ("malexnet-27", {}, 17.34),
        ("malexnet-27", {"dense_divisor": 48}, 13.59),
        ("alexnet", {}, 222.71),
        ("alexnet", {"dense_divisor": 16}, 31.23),
        ("alexnet", {"dense_divisor": 24}, 23.82),
        ("alexnet", {"dense_divisor": 24, "removed": ("conv4",)}, 21.16),
        ("alexnet-20", {}, 157.92),
    ],
)
def test_sizes_are_within_five_percent_of_the_papers(architecture, family, published_mb):
    megabytes = 4 * full_size(architecture, **family).count_params() / 1e6
    assert megabytes == pytest.approx(published_mb, rel=0.05)


@pytest.mark.parametrize("name", ["alexnet", "alexnet-20", "malexnet-27"])
def test_layer_counts_follow_the_names(name):
    # The paper counts the softmax and the classification layer, and has no flattening layer.
    counted = len(full_size(name).layers) + 2 - 1
    assert counted == int(name.partition("-")[2] or 25)


def test_squeezenet_has_its_published_parameter_count():
    model = build_family(NetworkSettings("squeezenet"), (227, 227, 3), 1000)
    assert model.count_params() == 1_235_496


def test_uniform_scaling_gives_the_papers_dense_layers():
    model = full_size("alexnet", dense_divisor=24)
    assert [model.get_layer(name).units for name in ("fc6", "fc7")] == [384, 172]


@pytest.mark.parametrize(
    ("activations", "expected"),
    [
        (("relu",), [0, 8]),
        (("leaky",), [-0.02, 8]),
        (("clipped",), [0, 6]),
        (("elu",), [np.expm1(-2), 8]),
        (("tanh", "leaky"), [0.01 * np.tanh(-2), np.tanh(8)]),
    ],
)
def test_activations(activations, expected):
    x = tf.constant([-2.0, 8.0])
    for layer in small(activations=activations).layers[2 : 2 + len(activations)]:
        x = layer(x)
    np.testing.assert_allclose(x, expected, rtol=1e-5)


@pytest.mark.parametrize("make", [lambda: convolution(6, 3, groups=2), CrossChannelNormalisation])
def test_layers_train_as_they_infer(make):
    x, layer = 100 * np.random.default_rng(0).normal(size=(2, 5, 5, 8)).astype(np.float32), make()
    np.testing.assert_allclose(layer(x, training=True), layer(x, training=False), atol=1e-3)


@pytest.mark.parametrize(
    ("architecture", "family", "left_float"),
    [
        ("malexnet-33", {}, ["LOCAL_RESPONSE_NORMALIZATION"]),
        ("malexnet-33", {"normalisation": "batch", "activations": ("tanh", "clipped")}, []),
        ("alexnet-20", {"normalisation": "none", "activations": ("elu",)}, ["ELU"]),
        ("squeezenet", {}, []),
        ("shufflenet", {}, []),
    ],
)
def test_networks_convert_to_int8_where_their_operators_allow(architecture, family, left_float):
    keras.utils.set_random_seed(0)
    model, x = small(architecture, **family), images()
    converted = quantize(model, x)
    assert float_operators(converted) == left_float
    interpreter = Interpreter(model_content=converted)
    interpreter.allocate_tensors()
    (given,), (taken,) = interpreter.get_input_details(), interpreter.get_output_details()
    scale, zero = given["quantization"]
    interpreter.set_tensor(given["index"], np.rint(x[:1] / scale + zero).astype(np.int8))
    interpreter.invoke()
    probabilities = (interpreter.get_tensor(taken["index"]) + 128.0) / 256
    np.testing.assert_allclose(probabilities, tf.nn.softmax(model(x[:1])), atol=0.1)


def test_keras_mobilenet_gives_logits():
    assert small("mobilenet-v2").layers[-1].activation is keras.activations.linear


@pytest.mark.parametrize(
    ("network", "side", "cause"),
    [
        (NetworkSettings("alexnet"), 66, "at least 67 x 67"),
        (NetworkSettings("shufflenet"), 31, "at least 32 x 32"),
        (NetworkSettings("nasnet-mobile", width=0.5), 64, "one width"),
    ],
)
def test_refusals(network, side, cause):
    with pytest.raises(EdgeascError, match=cause):
        build_family(network, (side, side, 1), 3)


def test_starting_weights_fill_the_layers_that_fit(tmp_path):
    donor, model = small("alexnet", classes=5, colours=3, activations=("leaky",)), small()
    save_weights(donor, tmp_path / "donor.npz")
    assert load_starting_weights(model, tmp_path / "donor.npz") == [f"conv{n}" for n in range(1, 6)]
    ours, theirs = (keras.Model(m.input, m.get_layer("conv5").output) for m in (model, donor))
    np.testing.assert_allclose(ours(images()), theirs(images().repeat(3, axis=-1)), atol=1e-4)


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: path.write_text("weights"), "not an .npz"),
        (lambda path: np.savez(path, other=np.ones(3)), "No layer"),
        (lambda path: np.savez(path, other=np.array([{}])), "not an .npz"),
        (lambda path: np.savez(path, other=[np.nan]), "NaN"),
        (lambda path: np.savez(path, version=9), "Upgrade"),
    ],
)
def test_unusable_starting_weights(tmp_path, write, cause):
    write(tmp_path / "weights.npz")
    with pytest.raises(EdgeascError, match=cause):
        load_starting_weights(small(), tmp_path / "weights.npz")


def test_rate_factors_scale_adams_steps():
    model, optimizer = small(), keras.optimizers.Adam(0.01)
    apply_rate_factors(optimizer, model, {"conv1": 0, "fc8": 2, "fc8/bias": 20})
    weights = model.trainable_weights
    before = [weight.numpy() for weight in weights]
    tf.function(lambda: optimizer.apply([tf.ones_like(weight) for weight in weights], weights))()
    steps = [np.mean(old - weight.numpy()) for old, weight in zip(before, weights, strict=True)]
    np.testing.assert_allclose(steps, [0, 0, *[0.01] * (len(steps) - 4), 0.02, 0.2], rtol=1e-3)


def test_a_rate_factor_for_no_layer_lists_the_layers():
    with pytest.raises(EdgeascError, match=r"conv9.*conv1, conv2"):
        apply_rate_factors(keras.optimizers.Adam(), small(), {"conv9": 2})
