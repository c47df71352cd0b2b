"""The corners of TFLite Micro's arithmetic, which whole graphs would rarely reach."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.emulator import Machine
from benchmarks.tflite_builder import Builder
from firmware_gen.compiler.compile import compile_model
from firmware_gen.compiler.fixedpoint import BYTES
from firmware_gen.compiler.host import HostModel
from firmware_gen.compiler.kernels.elementwise import linear_sum
from firmware_gen.compiler.lowering import lower
from firmware_gen.compiler.reader import read_model
from tests.compiler.oracle import inputs_for, tflite_micro

scales = st.floats(-3, 0).map(lambda power: 10**power)
zero_points = st.integers(-128, 127)


def on_core(model, inputs, cpu, **options):
    compiled = compile_model(model, cpu=cpu, **options)
    machine = Machine(compiled.files, cpu=cpu, entries=["model_invoke"])
    output, arena = (machine.put(bytes(n)) for n in (compiled.output.size, compiled.arena_bytes))
    results = []
    for x in inputs:
        machine.call("model_invoke", machine.put(x.tobytes()), output, arena)
        results.append(np.frombuffer(machine.read(output, compiled.output.size), np.int8))
    return np.array(results), [layer.kernel for layer in compiled.layers]


@pytest.mark.parametrize("name", ["RELU", "RELU6", "LEAKY_RELU", "LOGISTIC", "QUANTIZE"])
@given(scale=scales, zero_point=zero_points, seed=st.integers(0, 99))
def test_tables_on_every_byte(name, scale, zero_point, seed):
    b = Builder((1,), seed=seed, wild=True)
    b.input = b.value((1, 256), scale, zero_point)
    model = b.finish(b.unary(b.input, name))
    (lookup,) = lower(read_model(model)).operations
    np.testing.assert_array_equal(lookup.table, tflite_micro(model, [BYTES[None].astype("i1")])[0])


@given(scale=scales, ratio=st.sampled_from([1, 0.5, 0.37, 2.9, 40]), seed=st.integers(0, 99))
def test_a_linear_add_on_every_pair_of_bytes(scale, ratio, seed):
    b = Builder((1,), seed=seed, wild=True)
    b.input = b.value((1, 256, 1), scale)
    other = b.value((1, 1, 256), scale * ratio, data=BYTES)
    model = b.finish(b.binary("ADD", b.input, other, "relu" if seed % 2 else None))
    (add,) = lower(read_model(model)).operations
    (expected,) = tflite_micro(model, [BYTES.reshape(1, 256, 1).astype("i1")])
    np.testing.assert_array_equal(add.apply(BYTES[:, None], BYTES).ravel(), expected)
    if linear := linear_sum(add):
        sums = linear.first * BYTES[:, None] + linear.second * BYTES + linear.constant
        assert np.abs(sums).max() < 2**31
        found = np.clip(sums >> linear.shift, *add.requantization.limits)
        np.testing.assert_array_equal(found.ravel(), expected)


@pytest.mark.parametrize("scale", [0.003, 0.06, 0.9])
def test_softmax(scale):
    b = Builder((1,))
    b.input = b.value((1, 2000, 10), scale)
    model, inputs = b.finish(b.unary(b.input, "SOFTMAX")), inputs_for((1, 2000, 10))
    np.testing.assert_array_equal(HostModel(model)(inputs), tflite_micro(model, inputs))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dense_multiplier_to_its_last_bit(per_channel):
    """Millions of different sums, so that a multiplier rounded another way would show."""
    b = Builder((1, 2000, 24), seed=3)
    model = b.finish(b.dense(b.input, 100, per_channel=per_channel))
    inputs = inputs_for((1, 2000, 24), 12)
    np.testing.assert_array_equal(HostModel(model)(inputs), tflite_micro(model, inputs))


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_dense_rows_whose_scales_differ_a_hundredfold_without_a_bias(cpu):
    b = Builder((1, 37))
    x = b.dense(b.input, 12, bias=False)
    weights = b.graph.tensors[1].quantization
    weights.scale = list(np.geomspace(0.01, 1, 12) * weights.scale)
    model, inputs = b.finish(x), inputs_for((1, 37), 20)
    np.testing.assert_array_equal(on_core(model, inputs, cpu)[0], tflite_micro(model, inputs))


@pytest.mark.parametrize(
    ("cpu", "optimize", "channels", "weight", "kernel"),
    [
        ("cortex-m4", "speed", 228, 127, "winograd 4x4"),  # the greatest sum is just below 2^25
        ("cortex-m4", "speed", 232, 127, "winograd 4x2"),
        ("cortex-m4", "speed", 64, -128, "winograd 4x4"),
        ("cortex-m0plus", "speed", 228, -127, "winograd 4x4"),
        ("cortex-m4", "size", 57, -127, "direct, packed"),  # and here just below 2^23
        ("cortex-m4", "size", 58, 127, "direct, narrow"),
        ("cortex-m0plus", "speed", 3, -127, "few-input-channel, paired"),
        ("cortex-m0plus", "speed", 3, -128, "few-input-channel, wide"),
    ],
)
def test_kernels_at_the_bounds_that_make_them_exact(cpu, optimize, channels, weight, kernel):
    b = Builder((1,))
    b.input = b.value((1, 10, 10, channels), 0.05, 0)
    x = b.conv(b.input, 16, padding="valid", activation=None)
    _, weights, bias = (b.graph.tensors[i] for i in b.graph.operators[0].inputs)
    b.model.buffers[weights.buffer].data = np.full(weights.shape, weight, "i1").view("u1").ravel()
    b.model.buffers[bias.buffer].data = np.zeros(64, "u1")
    weights.quantization.scale = [x.scale / 0.05 / (9 * channels * 140)] * 16
    model, inputs = b.finish(x), inputs_for(b.input.shape)
    outputs, kernels = on_core(model, inputs, cpu, optimize=optimize, ram_bytes=100_000)
    assert kernels[0].startswith(kernel)
    assert np.ptp(outputs.astype(int)) > 200
    np.testing.assert_array_equal(outputs, tflite_micro(model, inputs))


def test_the_shape_operators_of_a_dynamic_batch_fold_away():
    b = Builder((1, 3, 4, 2))
    shape = b.operator("SHAPE", [b.input], b.tensor([4], "INT32"), "ShapeOptions", outType=2)
    bounds = [b.integers([n]) for n in (0, 1, 1)]
    batch = b.tensor([], "INT32")
    b.operator("STRIDED_SLICE", [shape, *bounds], batch, "StridedSliceOptions", shrinkAxisMask=1)
    packed = b.tensor([2], "INT32")
    b.operator("PACK", [batch, b.integers(24)], packed, "PackOptions", valuesCount=2)
    flat = b.operator("RESHAPE", [b.input, packed], b.like(b.input, (1, 24)))
    model, inputs = b.finish(b.dense(flat, 5)), inputs_for((1, 3, 4, 2))
    assert [layer.name for layer in compile_model(model, cpu="portable").layers] == [
        "FULLY_CONNECTED"
    ]
    np.testing.assert_array_equal(HostModel(model)(inputs), tflite_micro(model, inputs))


def test_a_model_that_only_reshapes():
    b = Builder((1, 3, 4, 2))
    inputs = inputs_for((1, 3, 4, 2))
    outputs = HostModel(b.finish(b.reshape(b.input, (1, -1))))(inputs)
    np.testing.assert_array_equal(outputs, inputs.reshape(len(inputs), -1))
