"""The table and the costs of requantizing in C."""

import numpy as np

from firmware_gen.compiler.kernels.kernel import Array
from firmware_gen.compiler.requantization import Scaling
from firmware_gen.cpus import Isa

REQUANTIZE_CODE_BYTES = 120


def scaling_array(scaling: Scaling) -> Array:
    return Array("scaling", scaling.table.astype(np.int32), "multiplier, addend, shift")


def requantize_instructions(scaling: Scaling, isa: Isa) -> float:
    """Predict what C takes to requantize and store one sum."""
    if not scaling.quick:
        return 90 if isa == "thumb1" else 30
    base = {"dsp": 5, "thumb1": 30, "c": 8}[isa]
    return base + scaling.rounds_negatives + 4 * (not scaling.saturates)
