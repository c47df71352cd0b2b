"""Models as TensorFlow's converter really writes them."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

from benchmarks.tflite_builder import packed
from firmware_gen.compiler.host import HostModel
from firmware_gen.compiler.reader import read_model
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


def dense_on_positions(layers, x):
    x = layers.Dense(9, activation="relu", bias_initializer="random_normal")(x)
    x = layers.Dense(6, activation="leaky_relu")(layers.BatchNormalization()(x))
    return layers.Dense(5, activation="sigmoid")(x)


def five_dimensions(layers, x):
    x = layers.BatchNormalization(gamma_initializer="random_normal")(layers.LeakyReLU()(x))
    gate = layers.GlobalAveragePooling3D(keepdims=True)(layers.Dense(3)(x))
    return layers.GlobalMaxPooling3D()(layers.Multiply()([x, gate]))


def converted(build, shape, batch):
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
    return converter.convert()


@pytest.mark.parametrize(
    ("build", "shape", "batch"),
    [
        (one_dimensional, (90, 5), None),
        (flattening, (9, 8, 3), None),
        (branching, (20, 14, 1), 1),
        (five_dimensions, (2, 4, 5, 3), 1),
    ],
)
def test_keras_models(build, shape, batch):
    model, inputs = converted(build, shape, batch), inputs_for((1, *shape), 8)
    expected = tflite_micro(model, inputs)
    assert len(np.unique(expected)) > 10
    np.testing.assert_array_equal(HostModel(model)(inputs), expected)
    np.testing.assert_array_equal(on_core(model, inputs, "cortex-m4")[0], expected)


def with_fixed_shapes(model):
    """Write in the shapes that LiteRT computes, which TFLite Micro cannot do for itself."""
    interpreter = Interpreter(model_content=model, experimental_preserve_all_tensors=True)
    interpreter.allocate_tensors()
    interpreter.invoke()
    content = schema.ModelT.InitFromPackedBuf(model)
    (graph,) = content.subgraphs
    kinds = [tensor.type for tensor in graph.tensors]
    graph.operators = [o for o in graph.operators if kinds[o.outputs[0]] == schema.TensorType.INT8]
    for operator in graph.operators:
        (output,) = operator.outputs
        graph.tensors[output].shape = interpreter.get_tensor(output).shape
    codes = [content.operatorCodes[operator.opcodeIndex] for operator in graph.operators]
    content.operatorCodes = codes
    for number, operator in enumerate(graph.operators):
        operator.opcodeIndex = number
        if codes[number].builtinCode == schema.BuiltinOperator.RESHAPE:
            operator.inputs = operator.inputs[:1]
    return packed(content)


@pytest.mark.parametrize("shape", [(12, 7), (6, 5, 4)])
def test_shapes_that_a_dynamic_batch_leaves_open(shape):
    model, inputs = converted(dense_on_positions, shape, None), inputs_for((1, *shape))
    assert "REDUCE_PROD" in [operator.name for operator in read_model(model).operators]
    expected = tflite_micro(with_fixed_shapes(model), inputs)
    np.testing.assert_array_equal(HostModel(model)(inputs), expected)
