"""Every kernel that a convolution is offered is exact, not only the one that is cheapest.

`EDGEASC_LAYERS=0-10` tries seeded random layers instead. About 10 fit the emulated flash.
"""

import os
from unittest import mock

import numpy as np
import pytest

from benchmarks.tflite_builder import Builder
from firmware_gen.compiler import planner
from firmware_gen.compiler.compile import compile_model
from firmware_gen.compiler.kernels.kernel import Target
from firmware_gen.compiler.kernels.selection import candidates
from firmware_gen.compiler.lowering import lower
from firmware_gen.compiler.passes import optimize
from firmware_gen.compiler.reader import read_model
from firmware_gen.cpus import find_cpu
from tests.compiler.programs import check_in_qemu, check_under_sanitizers

# The input, the convolution, its pool, and a kernel that must be among those for a DSP core.
LAYERS = [
    ((11, 9, 6), {"outputs": 7, "size": (5, 7), "stride": (2, 1)}, None, "winograd 4x4"),
    ((9, 10, 15), {"outputs": 12, "groups": 3, "activation": None}, (2, 2), "winograd 2x4"),
    ((41, 1, 8), {"outputs": 6, "size": (11, 1), "stride": (4, 1)}, (2, 1), "direct"),
    ((45, 1, 4), {"outputs": 5, "size": (9, 1), "stride": (3, 1)}, None, "winograd 4x1"),
    ((7, 7, 4), {"outputs": 4, "size": (2, 4), "dilation": (3, 1)}, None, "winograd 1x4"),
    ((10, 9, 1), {"outputs": 6, "activation": None}, (2, 3), "few-input-channel"),
    ((31, 29, 1), {"outputs": 5, "padding": "valid"}, None, "one-input-channel, along"),
    ((6, 6, 3), {"outputs": 6, "depthwise": True, "activation": None}, None, "depthwise, along"),
    ((9, 9, 5), {"outputs": 5, "depthwise": True, "stride": (2, 2)}, None, "depthwise, along"),
    ((9, 7, 17), {"outputs": 5, "size": (2, 3), "dilation": (2, 1)}, (2, 2), "tap by tap"),
    ((13, 1, 16), {"outputs": 6, "size": (5, 1), "stride": (2, 1)}, None, "tap by tap"),
    ((7, 6, 18), {"outputs": 18, "depthwise": True, "size": (5, 3)}, None, "depthwise, wide, in"),
]


def random_layer(seed):
    rng = np.random.default_rng(seed)
    groups, size = int(rng.choice([1, 1, 1, 2, 17])), rng.choice([1, 2, 3, 3, 3, 3, 5, 7, 8], 2)
    height, width = sorted(rng.integers(9, 30, 2), reverse=True)
    options = {
        "outputs": groups * int(rng.choice([1, 1, 4, 6, 8])),
        "size": size.tolist(),
        "stride": rng.choice([1, 1, 1, 2, 3], 2).tolist(),
        "dilation": rng.choice([1, 1, 1, 2], 2).tolist(),
        "groups": groups,
        "activation": rng.choice([None, "relu"]),
    }
    pool = rng.integers(1, 4, 2).tolist() if rng.random() < 0.4 else None
    return (
        (height, width, groups * int(rng.choice([1, 1, 3, 4, 7, 17 // groups]))),
        options,
        pool,
        "",
    )


if seeds := os.environ.get("EDGEASC_LAYERS"):
    LAYERS = [random_layer(seed) for seed in range(*map(int, seeds.split("-")))]


def with_each_kernel(cpu):
    for number, (shape, options, pool, expected) in enumerate(LAYERS):
        b = Builder((1, *shape), seed=number)
        x = b.conv(b.input, **options)
        model = b.finish(b.pool(x, "MAX_POOL_2D", pool) if pool else x)
        graph = optimize(lower(read_model(model)))
        target = Target(find_cpu(cpu).isa, "speed", graph.input_buffer)
        offered = [candidates(operation, target) for operation in graph.operations]
        assert target.isa != "dsp" or any(k.name.startswith(expected) for k in offered[0])
        for i, kernel in enumerate({(k.name, len(k.arrays)): k for k in offered[0]}.values()):
            plan = planner.Plan(graph, (kernel, *(kernels[0] for kernels in offered[1:])))
            name = f"layer{number}_kernel{i}"
            with mock.patch.object(planner, "plan", return_value=plan):
                compiled = compile_model(model, cpu=cpu, name=name)
            yield name, model, compiled


def test_host_under_sanitizers(tmp_path, system_tool):
    check_under_sanitizers(with_each_kernel("portable"), tmp_path, system_tool)


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m0plus"])
def test_emulated_core(cpu, tmp_path, system_tool):
    check_in_qemu(with_each_kernel(cpu), tmp_path, system_tool, cpu=cpu, compiler="gcc")
