"""Random graphs against TFLite Micro, on every instruction set and with both compilers.

`EDGEASC_GRAPHS=100-160` runs other seeds. About 80 fit the emulated flash.
"""

import os
import subprocess
from pathlib import Path

import pytest

from benchmarks.emulator import link
from firmware_gen.compiler.compile import compile_model
from firmware_gen.ctext import c_values
from firmware_gen.toolchain import C_FLAGS, write_sources
from tests.compiler.oracle import inputs_for, tflite_micro
from tests.compiler.random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("EDGEASC_GRAPHS", "0-24").split("-")))
LARGE_MICROBIT = "microbit -global nrf51-soc.sram-size=1048576 -global nrf51-soc.flash-size=8388608"
MACHINES = {  # the micro:bit faults on unaligned access and on what ARMv6-M lacks
    "cortex-m0plus": LARGE_MICROBIT,
    "cortex-m3": "mps2-an385",
    "cortex-m4": "mps2-an386",
    "cortex-m7": "mps2-an500",
}


def program(cpu, seeds):
    """Sources that check each graph. A third of them are compiled for size."""
    sources = {"runner.c": Path(__file__).with_name("runner.c").read_text()}
    data, cases = [], []
    for seed in seeds:
        name, model = f"graph{seed}", random_graph(seed)
        optimize = "size" if seed % 3 == 2 else "speed"
        compiled = compile_model(model, cpu=cpu, name=name, optimize=optimize, ram_bytes=200_000)
        inputs = inputs_for(compiled.input.shape, 2)
        sources |= compiled.files
        data += [
            f'#include "{name}.h"',
            f"static const int8_t {name}_in[] = {{{c_values(inputs)}}};",
            f"static const int8_t {name}_out[] = {{{c_values(tflite_micro(model, inputs))}}};",
        ]
        sizes = ", ".join(f"{name.upper()}_{part}_BYTES" for part in ("INPUT", "OUTPUT", "ARENA"))
        cases.append(f'{{"{name} ", {name}_invoke, {name}_in, {name}_out, {len(inputs)}, {sizes}}}')
    table = f"static const case_t cases[] = {{{', '.join(cases)}}};\n"
    return sources | {"cases.h": "\n".join([*data, table])}


def test_host_under_sanitizers(tmp_path, system_tool):
    sources = program("portable", SEEDS)
    write_sources(sources, tmp_path)
    flags = ["-O1", "-Wpedantic", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    units = [name for name in sources if name.endswith(".c")]
    subprocess.run([system_tool("gcc"), *C_FLAGS, *flags, *units], cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "a.out"], capture_output=True, text=True)
    assert done.stderr == "done"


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
    qemu, _ = system_tool("qemu-system-arm"), system_tool("arm-none-eabi-gcc")
    sources = program(cpu, SEEDS[share])
    elf = link(sources, tmp_path, cpu=cpu, compiler=compiler, entries=["reset"], flags=flags)
    options = f"-M {MACHINES[cpu]} -nodefaults -display none -nic none -semihosting".split()
    done = subprocess.run(
        [qemu, *options, "-kernel", elf], capture_output=True, text=True, timeout=300
    )
    assert done.stderr.splitlines()[-1] == "done"
