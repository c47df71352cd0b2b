"""Plans keep their promises: cost, memory and limits. Costs are counted, never timed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import networks
from benchmarks.bench_compiler import CMSIS_NN, measure
from firmware_gen.compiler import planner
from firmware_gen.compiler.compile import DoesNotFit, compile_model
from firmware_gen.compiler.host import HostModel
from firmware_gen.compiler.kernels.kernel import Target
from firmware_gen.compiler.lowering import lower
from firmware_gen.compiler.passes import optimize
from firmware_gen.compiler.reader import read_model
from tests.compiler.oracle import inputs_for, tflite_micro
from tests.compiler.random_graphs import random_graph
from tests.compiler.test_arithmetic import on_core


def checked_cost(compiled, cpu):
    cost, machine = measure(compiled, cpu, "clang")
    assert machine.stack_bytes <= compiled.stack_bytes
    assert machine.static_bytes == 0
    assert machine.flash_bytes <= compiled.flash_bytes
    assert compiled.instructions == pytest.approx(cost.instructions, rel=0.15)
    return cost.instructions


@pytest.mark.parametrize(
    ("name", "cpu", "speedup", "ram"),
    [
        ("paper_cnn", "cortex-m4", 6.1, 32_000),
        ("kws_ref_model", "cortex-m4", 2, 8000),
        ("micro_speech_quantized", "cortex-m4", 2, 4000),
        ("micro_speech_quantized", "cortex-m0plus", 2, 4000),
    ],
)
def test_published_models(name, cpu, speedup, ram, reference):
    model = (reference / "models" / f"{name}.tflite").read_bytes()
    compiled = compile_model(model, cpu=cpu)
    assert checked_cost(compiled, cpu) * speedup <= CMSIS_NN[name][cpu]
    assert compiled.arena_bytes + compiled.stack_bytes <= ram
    inputs = inputs_for(compiled.input.shape)
    expected = tflite_micro(model, inputs)
    np.testing.assert_array_equal(on_core(model, inputs, cpu)[0], expected)
    np.testing.assert_array_equal(HostModel(model)(inputs), expected)


def test_size_keeps_one_byte_a_weight(reference):
    model = (reference / "models" / "paper_cnn.tflite").read_bytes()
    compiled = compile_model(model, cpu="cortex-m4", optimize="size")
    assert compiled.flash_bytes <= 235_400
    assert compiled.arena_bytes + compiled.stack_bytes <= 20_000


@pytest.mark.parametrize("name", networks.NETWORKS)
def test_half_the_ram_of_running_layer_by_layer(name):
    compiled = compile_model(networks.NETWORKS[name](), cpu="cortex-m4")
    assert compiled.arena_bytes + compiled.stack_bytes <= max(
        compiled.layer_by_layer_bytes / 2, 8000
    )


def test_tighter_limits_cost_speed_until_nothing_fits():
    model = networks.plain_stack()
    inputs = inputs_for((1, 64, 40, 1), 1)
    costs = []
    for ram, flash in ((50_000, 500_000), (8000, 120_000), (5000, 45_000)):
        limits = {"ram_bytes": ram, "flash_bytes": flash}
        compiled = compile_model(model, cpu="cortex-m4", **limits)
        assert compiled.arena_bytes + compiled.stack_bytes <= ram
        assert compiled.flash_bytes <= flash
        costs.append(checked_cost(compiled, "cortex-m4"))
        outputs, _ = on_core(model, inputs, "cortex-m4", **limits)
        np.testing.assert_array_equal(outputs, tflite_micro(model, inputs))
    assert costs[0] < costs[1] < costs[2]

    with pytest.raises(DoesNotFit, match=r"of RAM \(900 available\).*flash \(9,000 a") as caught:
        compile_model(model, cpu="cortex-m4", ram_bytes=900, flash_bytes=9000)
    needs = {"ram_bytes": caught.value.ram_bytes, "flash_bytes": caught.value.flash_bytes}
    assert compile_model(model, cpu="cortex-m4", **needs).flash_bytes <= needs["flash_bytes"]


@given(seed=st.integers(1000, 9999), wish=st.integers(500, 20_000))
def test_blocks_that_live_together_never_overlap(seed, wish):
    graph = optimize(lower(read_model(random_graph(seed))))
    target = Target("dsp", "speed", graph.input_buffer)
    plan = planner.plan(graph, target, ram_wish=wish, ram_bytes=None, flash_bytes=None)
    spans = np.concatenate(
        [
            np.stack([offsets, offsets + blocks.size, blocks.born, blocks.dies], 1)
            for blocks, offsets in plan.arena.offsets.items()
        ]
    )
    for time in range(len(plan.schedule.order)):
        live = spans[(spans[:, 2] <= time) & (time <= spans[:, 3]) & (spans[:, 1] > spans[:, 0])]
        edges = live[live[:, 0].argsort(), :2].ravel()
        assert (np.diff([0, *edges, plan.arena_bytes]) >= 0).all()
