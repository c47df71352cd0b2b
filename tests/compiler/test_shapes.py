"""Shapes that need a path of their own to stay quick, small and within the estimates."""

import numpy as np
import pytest

from benchmarks.bench_compiler import measure
from benchmarks.tflite_builder import Builder
from firmware_gen.compiler import planner
from firmware_gen.compiler.compile import DoesNotFit, ModelError, compile_model
from firmware_gen.compiler.host import HostModel
from firmware_gen.compiler.schedule import Scheduler
from tests.compiler.oracle import inputs_for, tflite_micro
from tests.compiler.test_arithmetic import on_core


def exact_kernels(b, output, cpu="cortex-m4", **options):
    model, inputs = b.finish(output), inputs_for(b.input.shape, 1)
    outputs, kernels = on_core(model, inputs, cpu, **options)
    np.testing.assert_array_equal(outputs, tflite_micro(model, inputs))
    return kernels


def ram_share(model):
    compiled = compile_model(model, cpu="cortex-m4")
    return (compiled.arena_bytes + compiled.stack_bytes) / compiled.layer_by_layer_bytes


def test_a_deep_stack_takes_no_more_trials_and_holds_one_tensor(monkeypatch):
    trials, schedule = [], Scheduler.schedule
    monkeypatch.setattr(Scheduler, "schedule", lambda *args: trials.append(1) or schedule(*args))
    b = Builder((1, 32, 32, 8))
    x = b.input
    for _ in range(100):
        x = b.conv(x, 8)
    assert ram_share(b.finish(x)) < 0.65
    assert len(trials) < 300


@pytest.mark.parametrize(
    ("cpu", "optimize"), [("cortex-m4", "speed"), ("cortex-m4", "size"), ("cortex-m0plus", "speed")]
)
def test_depthwise_with_odd_channels_and_multipliers(cpu, optimize):
    b = Builder((1, 6, 5, 7))
    x = b.conv(b.input, 7, depthwise=True, activation=None)
    for outputs in (21, 42, 84, 168):
        x = b.conv(x, outputs, (2, 3), depthwise=True)
    kernels = exact_kernels(b, x, cpu, optimize=optimize)
    assert set(kernels) <= {"depthwise, wide", "depthwise, narrow", "depthwise, along lines"}


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_dilated_windows(cpu):
    b = Builder((1, 14, 13, 12))
    x = b.conv(b.input, 12, dilation=(4, 1), depthwise=True)
    x = b.pool(b.conv(x, 17, dilation=(6, 2)), "MAX_POOL_2D")
    exact_kernels(b, b.conv(b.reshape(x, (1, 1, -1, 17)), 5, (1, 3), dilation=(1, 30)), cpu)


def test_rows_that_dilation_skips_are_not_copied():
    b = Builder((1, 1, 256, 32))
    x = b.conv(b.input, 32, (1, 3), dilation=(1, 64))
    assert compile_model(b.finish(x), cpu="cortex-m4").arena_bytes < 1500


def test_a_short_wide_input_runs_by_columns():
    b = Builder((1, 7, 90, 3))
    x = b.conv(b.pad(b.input, [(0, 0), (1, 0), (2, 3), (0, 0)]), 16, (2, 3), dilation=(1, 2))
    y = b.binary("ADD", x, b.conv(x, 16, (3, 1), depthwise=True))
    x = b.binary("MUL", b.concatenate([y, x], 3), b.constant((32,)))
    x = b.pool(x, "AVERAGE_POOL_2D", (2, 3), (1, 2), "same")
    x = b.pad(x, [(0, 0), (0, 1), (2, 0), (0, 0)])
    x = b.conv(b.binary("ADD", x, b.reduce(x, "MEAN", [1], True)), 8)
    x = b.dense(b.reshape(b.pool(x, "MAX_POOL_2D", (1, 2)), (1, -1)), 9)
    assert exact_kernels(b, x)[0] == "transpose"
    assert ram_share(b.finish(x)) < 0.25


@pytest.mark.parametrize(
    "reorder",
    [
        lambda b, x: b.reshape(x, (1, 100, 5, 16)),
        lambda b, x: b.concatenate([x, x], 2),
        lambda b, x: b.binary("ADD", x, b.constant(x.shape)),
    ],
)
def test_a_wide_input_whose_order_matters_runs_by_rows(reorder):
    b = Builder((1, 5, 100, 1))
    x = b.conv(reorder(b, b.conv(b.conv(b.input, 16), 16)), 4, (2, 3))
    model, inputs = b.finish(b.reduce(x, "REDUCE_MAX")), inputs_for(b.input.shape)
    np.testing.assert_array_equal(HostModel(model)(inputs), tflite_micro(model, inputs))


@pytest.mark.parametrize(
    ("shape", "layers"),
    [
        ((1, 16, 4, 12), lambda b: b.conv(b.input, 4)),
        ((1, 60, 3, 1), lambda b: b.conv(b.input, 12, (9, 1))),
        ((1, 5, 5, 64), lambda b: b.conv(b.input, 64, depthwise=True)),
        ((1, 4, 4, 320), lambda b: b.pool(b.unary(b.input, "RELU"), "MAX_POOL_2D")),
        ((1, 4, 10, 500), lambda b: b.pool(b.input, "AVERAGE_POOL_2D", (4, 4), (1, 1))),
        ((1, 5, 5, 16), lambda b: b.pool(b.input, "MAX_POOL_2D", (11, 11), (1, 1), "same")),
        (
            (1, 3, 1001, 3),
            lambda b: b.unary(b.reshape(b.unary(b.input, "RELU"), (1, -1, 3)), "SOFTMAX"),
        ),
    ],
)
@pytest.mark.parametrize("optimize", ["speed", "size"])
def test_stack_and_flash_stay_within_their_estimates(shape, layers, optimize):
    b = Builder(shape)
    compiled = compile_model(b.finish(layers(b)), cpu="cortex-m0plus", optimize=optimize)
    _, machine = measure(compiled, "cortex-m0plus", "clang")
    assert machine.stack_bytes <= compiled.stack_bytes
    assert machine.flash_bytes <= compiled.flash_bytes


def test_only_kernels_within_the_limit_on_steps_are_tried(monkeypatch):
    monkeypatch.setattr(planner, "MAX_STEPS", 100)
    b = Builder((1, 1, 256, 16))
    model = b.finish(b.reduce(b.conv(b.conv(b.input, 16, (1, 9)), 16, (1, 9)), "MEAN"))
    with pytest.raises(DoesNotFit, match="bytes of RAM"):
        compile_model(model, cpu="cortex-m4", ram_bytes=500)
    monkeypatch.setattr(planner, "MAX_STEPS", 10)
    with pytest.raises(ModelError, match="over 10 rows"):
        compile_model(model, cpu="cortex-m4")


def test_an_input_with_too_many_columns_runs_by_rows():
    b = Builder((1, 2, 60_000, 1))
    assert exact_kernels(b, b.reduce(b.conv(b.input, 2), "REDUCE_MAX"))[0] != "transpose"
