"""The processor cores that generated C can be tuned for."""

from dataclasses import dataclass
from typing import Literal

from firmware_gen.errors import EdgeascError

# "dsp" is Thumb-2 with the SIMD instructions, "thumb1" is ARMv6-M, and "c" is any C99 target.
Isa = Literal["dsp", "thumb1", "c"]


@dataclass(frozen=True)
class Cpu:
    """A core, under the name that GCC's `-mcpu` gives it."""

    name: str
    isa: Isa


CPUS = {
    cpu.name: cpu
    for cpu in (
        Cpu("cortex-m0plus", "thumb1"),
        Cpu("cortex-m3", "c"),
        Cpu("cortex-m4", "dsp"),
        Cpu("cortex-m7", "dsp"),
        Cpu("cortex-m33", "dsp"),
        Cpu("portable", "c"),
    )
}


def find_cpu(name: str) -> Cpu:
    """Return the core called `name`."""
    if name not in CPUS:
        raise EdgeascError(f"There is no CPU {name!r}. Choose one of: {', '.join(CPUS)}.")
    return CPUS[name]
