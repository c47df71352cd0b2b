"""Damaged and unsupported models get a message: never a crash, a hang or wrong C."""

import numpy as np
import pytest

from benchmarks.tflite_builder import Builder
from firmware_gen.compiler.compile import ModelError, compile_model
from firmware_gen.compiler.host import HostModel
from firmware_gen.errors import EdgeascError
from tests.compiler.oracle import inputs_for, tflite_micro


def small_model(change=lambda builder: None):
    """Tiny weights, so that most of the file is structure."""
    b = Builder((1, 4, 4, 1))
    x = b.conv(b.pad(b.input, [(0, 0), (1, 0), (0, 1), (0, 0)]), 2, (2, 2))
    y = b.unary(b.conv(x, 2, (1, 2), depthwise=True), "LEAKY_RELU")
    x = b.pool(b.concatenate([b.binary("ADD", x, y), x], 3), "AVERAGE_POOL_2D")
    x = b.unary(b.dense(b.reshape(b.reduce(x, "MEAN", [1]), (1, -1)), 3), "SOFTMAX")
    change(b)
    return b.finish(x)


def refusal(model, **options):
    with pytest.raises(EdgeascError) as caught:
        compile_model(model, cpu="cortex-m4", **options)
    return str(caught.value)


def test_every_unsupported_operator_is_named():
    b = Builder((1, 8))
    x = b.unary(b.unary(b.dense(b.unary(b.input, "TANH"), 4), "HARD_SWISH"), "ELU")
    assert "unsupported operators: ELU, HARD_SWISH, TANH." in refusal(b.finish(x))


def test_a_loop_is_traced_to_recurrent_layers():
    b = Builder((1, 8))
    assert "LSTM" in refusal(b.finish(b.operator("WHILE", [b.input], b.like(b.input, (1, 8)))))


def test_lstm(reference):
    model = (reference / "models" / "micro_speech_lstm.tflite").read_bytes()
    assert "UNIDIRECTIONAL_SEQUENCE_LSTM" in refusal(model)


def test_float_model():
    def to_float(b):
        b.graph.tensors[b.graph.operators[1].outputs[0]].type = 0

    message = refusal(small_model(to_float))
    assert "CONV_2D (float32)" in message
    assert "full integer quantization" in message


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda b: b.graph.operators[1].inputs.__setitem__(1, 999), "index is out of range"),
        (lambda b: setattr(b.graph.operators[1].builtinOptions, "strideW", 0), "stride"),
        (lambda b: setattr(b.graph.tensors[1], "shape", [1, 5, 6, 1]), "shape"),
        (lambda b: setattr(b.graph.tensors[0], "shape", [1, 2**15, 2**15, 1]), "over 16,777,216"),
        (lambda b: setattr(b.graph.tensors[0].quantization, "scale", [np.nan]), "valid scale"),
        (lambda b: b.graph.operators.reverse(), "read before it is written"),
        (lambda b: b.graph.operators.append(b.graph.operators[0]), "written twice"),
        (lambda b: b.graph.operators.extend(b.graph.operators * 200), "over 1000 operators"),
    ],
)
def test_the_cause_is_named(change, cause):
    assert cause in refusal(small_model(change))


def test_a_batch_above_one():
    b = Builder((2, 4, 4, 1))
    assert "(CONV_2D) cannot be compiled: its input (2, 4, 4, 1) has a batch" in refusal(
        b.finish(b.conv(b.input, 2))
    )


@pytest.mark.parametrize("name", ["int", "class", "9lives", "a-b", "", "x*/", "é", "stdint"])
def test_names_that_c_cannot_take(name):
    assert repr(name) in refusal(small_model(), name=name)


def test_truncated_files():
    model = small_model()
    for length in range(0, len(model) - 8, 7):
        assert "file" in refusal(model[:length])


def test_mutations_are_refused_or_compile_to_what_tflite_micro_computes():
    model, rng = small_model(), np.random.default_rng(0)
    original = compile_model(model, cpu="portable").files["model-data.h"].partition("*/")[2]
    accepted = []
    for _ in range(1000):
        mutant = bytearray(model)
        for place in rng.integers(len(model), size=rng.integers(1, 4)):
            mutant[place] = rng.choice([0, 1, 127, 128, 255, rng.integers(256)])
        try:
            data = compile_model(bytes(mutant), cpu="portable").files["model-data.h"]
        except ModelError:
            continue
        if data.partition("*/")[2] != original:
            accepted.append(bytes(mutant))
    assert 10 < len(accepted) < 500
    inputs = inputs_for((1, 4, 4, 1))
    for mutant in accepted[:4]:
        np.testing.assert_array_equal(HostModel(mutant)(inputs), tflite_micro(mutant, inputs))


def test_an_arena_too_large_to_address():
    b = Builder((1, 4, 4, 512))
    model = b.finish(b.pool(b.input, "MAX_POOL_2D", (4096, 2048), (1, 1), "same"))
    assert "over 128 MiB of RAM" in refusal(model)


def test_weights_that_many_operators_share():
    b = Builder((1, 256))
    x = b.dense(b.input, 256)
    for _ in range(600):
        x = b.operator("FULLY_CONNECTED", [x, *b.graph.operators[0].inputs[1:]], b.like(x, x.shape))
    assert "counted at each use, are over 32 MiB" in refusal(b.finish(x))
