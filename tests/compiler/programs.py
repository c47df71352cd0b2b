"""Programs that check many compiled models against TFLite Micro, on the host or in QEMU."""

import subprocess
from pathlib import Path

from benchmarks.emulator import link
from firmware_gen.ctext import c_values
from firmware_gen.toolchain import C_FLAGS, write_sources
from tests.compiler.oracle import inputs_for, tflite_micro

WARNINGS = ("-Wcast-align", "-Wconversion", "-Wsign-conversion")
LARGE_MICROBIT = "microbit -global nrf51-soc.sram-size=1048576 -global nrf51-soc.flash-size=8388608"
MACHINES = {  # the micro:bit faults on unaligned access and on what ARMv6-M lacks
    "cortex-m0plus": LARGE_MICROBIT,
    "cortex-m3": "mps2-an385",
    "cortex-m4": "mps2-an386",
    "cortex-m7": "mps2-an500",
}


def program(models):
    """Sources that check each (name, .tflite, compiled model)."""
    sources = {"runner.c": Path(__file__).with_name("runner.c").read_text()}
    data, cases = [], []
    for name, model, compiled in models:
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


def check_under_sanitizers(models, folder, system_tool):
    sources = program(models)
    write_sources(sources, folder)
    flags = [
        "-O1",
        "-Wpedantic",
        *WARNINGS,
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    units = [name for name in sources if name.endswith(".c")]
    subprocess.run([system_tool("gcc"), *C_FLAGS, *flags, *units], cwd=folder, check=True)
    done = subprocess.run([folder / "a.out"], capture_output=True, text=True)
    assert done.stderr == "done"


def check_in_qemu(models, folder, system_tool, *, cpu, compiler, flags=()):
    qemu, _ = system_tool("qemu-system-arm"), system_tool("arm-none-eabi-gcc")
    elf = link(
        program(models),
        folder,
        cpu=cpu,
        compiler=compiler,
        entries=["reset"],
        flags=[*WARNINGS, *flags],
    )
    options = f"-M {MACHINES[cpu]} -nodefaults -display none -nic none -semihosting".split()
    done = subprocess.run(
        [qemu, *options, "-kernel", elf], capture_output=True, text=True, timeout=300
    )
    assert done.stderr.splitlines()[-1] == "done"
