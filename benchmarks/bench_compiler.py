"""Compiled networks on emulated cores, beside CMSIS-NN's recorded counts.

Instructions are counted; cycles are estimated from them, without flash wait states.
"""

import time

import numpy as np
from tabulate import tabulate

from benchmarks.emulator import Cost, Machine
from benchmarks.networks import NETWORKS
from benchmarks.timing import reference_folder
from firmware_gen.compiler.compile import CompiledModel, compile_model

# CMSIS-NN at commit 99f736a6, gcc 12.2 -Ofast, no interpreter: instructions on M4 and on M0+.
# It is in no package registry, and the counts repeat exactly, so they are recorded here.
CMSIS_NN = {
    "paper_cnn": {"cortex-m4": 30_160_168, "cortex-m0plus": 105_065_360},
    "kws_ref_model": {"cortex-m4": 7_290_677, "cortex-m0plus": 28_978_444},
    "micro_speech_quantized": {"cortex-m4": 1_448_985, "cortex-m0plus": 2_569_234},
}


def measure(compiled: CompiledModel, cpu: str, compiler: str) -> tuple[Cost, Machine]:
    """Run a compiled model once on noise."""
    machine = Machine(compiled.files, cpu=cpu, entries=["model_invoke"], compiler=compiler)
    noise = np.random.default_rng(0).normal(0, 40, compiled.input.size).clip(-128, 127)
    buffers = (
        noise.astype(np.int8).tobytes(),
        bytes(compiled.output.size),
        bytes(compiled.arena_bytes),
    )
    return machine.measure("model_invoke", *map(machine.put, buffers)), machine


def main() -> None:
    models = {}
    if folder := reference_folder():
        models = {name: (folder / "models" / f"{name}.tflite").read_bytes() for name in CMSIS_NN}
    models |= {name: build() for name, build in NETWORKS.items()}
    for cpu, optimize in (
        ("cortex-m4", "speed"),
        ("cortex-m4", "size"),
        ("cortex-m0plus", "speed"),
    ):
        rows = []
        for name, model in models.items():
            start = time.process_time()
            compiled = compile_model(model, cpu=cpu, optimize=optimize)
            seconds = time.process_time() - start
            cost, machine = measure(compiled, cpu, "clang")
            with_gcc, _ = measure(compiled, cpu, "gcc")
            peer = CMSIS_NN.get(name, {}).get(cpu)
            rows.append(
                {
                    "model": name,
                    "MACs": compiled.macs,
                    "instructions": cost.instructions,
                    "per MAC": cost.instructions / compiled.macs,
                    "CMSIS-NN / ours": peer and peer / cost.instructions,
                    "gcc / clang": with_gcc.instructions / cost.instructions,
                    "predicted / counted": compiled.instructions / cost.instructions,
                    "cycles per MAC": cost.cycles / compiled.macs,
                    "RAM": compiled.arena_bytes + machine.stack_bytes,
                    "unfused RAM": compiled.layer_by_layer_bytes,
                    "flash": machine.flash_bytes,
                    "compile s": seconds,
                }
            )
        print(f"{cpu}, {optimize}, bundled clang\n")
        print(tabulate(rows, "keys", "github", floatfmt=".2f", intfmt=","), end="\n\n", flush=True)
