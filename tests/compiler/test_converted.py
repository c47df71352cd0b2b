"""Models as TensorFlow's converter really writes them."""

import numpy as np
import pytest

from firmware_gen.compiler.host import HostModel
from tests.compiler.oracle import inputs_for, tflite_micro
from tests.compiler.test_arithmetic import on_core

pytestmark = pytest.mark.xdist_group("converted")


def one_dimensional(layers, x):
    x = layers.Conv1D(16, 5, strides=2, padding="causal", activation="relu")(x)
    x = layers.MaxPooling1D(2)(layers.Conv1D(16, 3, padding="same", activation="relu")(x))
    x = layers.AveragePooling1D(2)(layers.SeparableConv1D(8, 3)(x))
    x = layers.Concatenate()([layers.GlobalAveragePooling1D()(x), layers.GlobalMaxPooling1D()(x)])
    return layers.Dense(4, activation="softmax")(x)


def flattening(layers, x):
    return layers.Dense(7)(layers.Flatten()(layers.Conv2D(6, 3, activation="relu")(x)))


def branching(layers, x):
    x = layers.Conv2D(8, 3, strides=2)(layers.ZeroPadding2D(((0, 1), (0, 1)))(x))
    x = layers.BatchNormalization(gamma_initializer="random_normal")(layers.ReLU(6)(x))
    y = layers.LeakyReLU(0.1)(layers.DepthwiseConv2D(3, padding="same", dilation_rate=2)(x))
    gate = layers.Dense(8, activation="sigmoid")(layers.GlobalAveragePooling2D()(y))
    y = layers.Multiply()([y, layers.Reshape((1, 1, 8))(gate)])
    x = layers.Concatenate()([layers.Add()([x, y]), layers.Conv2D(4, 3, padding="same")(x), x])
    x = layers.Dense(6, activation="relu")(layers.ReLU()(layers.MaxPooling2D()(x)))
    return layers.Dense(5, use_bias=False)(layers.Flatten()(x))


@pytest.mark.parametrize(
    ("build", "shape", "batch"),
    [(one_dimensional, (90, 5), None), (flattening, (9, 8, 3), None), (branching, (20, 14, 1), 1)],
)
def test_keras_models(build, shape, batch):
    tf = pytest.importorskip("tensorflow")
    tf.keras.utils.set_random_seed(0)
    x = tf.keras.Input(shape, batch_size=batch)
    converter = tf.lite.TFLiteConverter.from_keras_model(
        tf.keras.Model(x, build(tf.keras.layers, x))
    )
    samples = np.random.default_rng(0).normal(0, 1, (20, 1, 1, *shape)).astype(np.float32)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: map(list, samples)
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    model, inputs = converter.convert(), inputs_for((1, *shape), 8)

    expected = tflite_micro(model, inputs)
    assert len(np.unique(expected)) > 10
    np.testing.assert_array_equal(HostModel(model)(inputs), expected)
    np.testing.assert_array_equal(on_core(model, inputs, "cortex-m4")[0], expected)
