"""Random graphs against TFLite Micro, on every instruction set and with both compilers.

`EDGEASC_GRAPHS=100-160` runs other seeds. About 80 fit the emulated flash.
"""

import os

import pytest

from benchmarks.tflite_builder import Builder
from firmware_gen.compiler.compile import compile_model
from tests.compiler.programs import check_in_qemu, check_under_sanitizers
from tests.compiler.random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("EDGEASC_GRAPHS", "0-24").split("-")))


def compiled_graphs(cpu, seeds):
    """A third of them are compiled for size."""
    for seed in seeds:
        name, model = f"graph{seed}", random_graph(seed)
        optimize = "size" if seed % 3 == 2 else "speed"
        compiled = compile_model(model, cpu=cpu, name=name, optimize=optimize, ram_bytes=200_000)
        yield name, model, compiled


def test_host_under_sanitizers(tmp_path, system_tool):
    check_under_sanitizers(compiled_graphs("portable", SEEDS), tmp_path, system_tool)


@pytest.mark.parametrize(
    ("cpu", "compiler", "share", "flags"),
    [
        ("cortex-m4", "gcc", slice(None), []),
        ("cortex-m4", "clang", slice(None), []),
        ("cortex-m0plus", "gcc", slice(None), []),
        ("cortex-m0plus", "clang", slice(None), []),
        ("cortex-m0plus", "gcc", slice(0, None, 7), ["-O0"]),
        ("cortex-m3", "gcc", slice(1, None, 7), ["-O3"]),
        ("cortex-m7", "gcc", slice(2, None, 7), ["-Os"]),
    ],
)
def test_emulated_core(cpu, compiler, share, flags, tmp_path, system_tool):
    models = compiled_graphs(cpu, SEEDS[share])
    check_in_qemu(models, tmp_path, system_tool, cpu=cpu, compiler=compiler, flags=flags)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_loop_that_stores_a_constant_needs_no_c_library(compiler, tmp_path, system_tool):
    b = Builder((1, 9, 14, 10))
    x = b.binary("ADD", b.input, b.input, "relu")
    b.graph.tensors[x.index].quantization.zeroPoint = [127]
    model = b.finish(b.unary(x, "SOFTMAX"))
    models = [("model", model, compile_model(model, cpu="cortex-m3"))]
    check_in_qemu(models, tmp_path, system_tool, cpu="cortex-m3", compiler=compiler, flags=["-O3"])
