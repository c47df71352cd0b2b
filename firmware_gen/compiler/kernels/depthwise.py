"""Convolutions in which each output channel reads one input channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.graph import Convolution
from firmware_gen.compiler.kernels.kernel import (
    WORD_SPLIT,
    Array,
    Kernel,
    Routine,
    Target,
    covering,
)
from firmware_gen.compiler.kernels.product import (
    BLOCK,
    blocks_for,
)
from firmware_gen.compiler.kernels.scaling import (
    REQUANTIZE_CODE_BYTES,
    requantize_instructions,
    scaling_array,
)
from firmware_gen.compiler.kernels.sliding import Slide, slides
from firmware_gen.compiler.requantization import Scaling, scaling_of

MAX_UNROLLED_TAPS = 128
MAX_MULTIPLIER = 64  # within the reach of STRB's increment


@dataclass(frozen=True)
class Channelwise(Routine):
    """Sums four channels at a time over all taps. DSP cores take a line, and requantize too.

    Where the channels do not make whole blocks, the last block overlaps the one before it.
    """

    kind: ClassVar[str] = "channelwise"

    taps: tuple[int, ...]
    channels: int  # of the input
    multiplier: int  # a call makes one of each input channel's outputs
    pixel_step: int
    wide: bool
    rounds_negatives: bool
    indirect: bool = False  # on DSP cores: `taps` are places in a table of the taps' addresses

    @property
    def name(self) -> str:
        return f"depthwise, {'wide' if self.wide else 'narrow'}"

    @property
    def overlap(self) -> int:
        return -self.channels % BLOCK

    @property
    def instructions(self) -> float:
        """Per block of channels."""
        if self.isa == "thumb1":
            return 14 + (19 if self.overlap else 17.5) * len(self.taps)
        pairs, odd = divmod(len(self.taps), 2)
        per_sum = 4.5 + self.rounds_negatives + (not self.wide)
        return (
            5
            + pairs * (13 if self.wide else 17)
            + odd * 8
            + (pairs + odd) * self.indirect
            + BLOCK * per_sum
        )

    @property
    def code_bytes(self) -> int:
        return int(100 + 4 * self.instructions)


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    if operation.weights.shape[3] > 1 or operation.pool != (1, 1):
        return
    scaling, channels = scaling_of(operation), operation.output.channels
    multiplier, wide = channels // operation.groups, not target.compact
    blocked = multiplier == 1 and channels % BLOCK == 0
    tunable = target.pick(dsp=scaling.saturates, thumb1=wide, c=False)
    tunable &= operation.groups >= BLOCK and multiplier <= MAX_MULTIPLIER
    for walk in slides(operation, operation.window, target):
        yield _portable(operation, target, walk, scaling, BLOCK if blocked else 1)
        if tunable and len(walk.taps) <= MAX_UNROLLED_TAPS:
            routine = Channelwise(
                target.isa,
                tuple(walk.taps),
                operation.groups,
                multiplier,
                walk.pixel_step,
                wide,
                scaling.rounds_negatives,
            )
            yield _tuned(operation, target, walk, scaling, routine)


def _portable(
    operation: Convolution, target: Target, walk: Slide, scaling: Scaling, block: int
) -> Kernel:
    weights = operation.weights.reshape(-1, block, len(walk.taps)).transpose(0, 2, 1)
    per_tap = target.pick(dsp=3, thumb1=7, c=3) + 4 / block
    per_value = len(walk.taps) * per_tap + requantize_instructions(scaling, target.isa) + 8
    return Kernel(
        operation,
        "depthwise, plain C",
        "depthwise",
        walk.steps,
        (walk.read,),
        walk.rows,
        walk.instructions(target) + operation.output.size * per_value,
        scratch_bytes=walk.scratch_bytes,
        code_bytes=block * (REQUANTIZE_CODE_BYTES + 100),
        arrays=(
            Array("weights", weights.reshape(len(weights), -1), "each row [tap][channel]"),
            Array("bias", operation.bias.astype(np.int32), "initial sums"),
            scaling_array(scaling),
        ),
        values={"walk": walk, "scaling": scaling, "block": block},
    )


def _tuned(
    operation: Convolution, target: Target, walk: Slide, scaling: Scaling, routine: Channelwise
) -> Kernel:
    output, arrays = operation.output, [stream(operation, scaling, routine)]
    per_call = blocks_for(routine.channels) * routine.instructions + 8
    work = walk.instructions(target) + output.size / routine.channels * per_call
    if target.isa == "thumb1":
        arrays.append(scaling_array(scaling))
        work += output.size * (requantize_instructions(scaling, target.isa) + 5)
    return Kernel(
        operation,
        routine.name,
        "depthwise",
        walk.steps,
        (walk.read,),
        walk.rows,
        work,
        output.height * output.width * arrays[0].values.size,
        scratch_bytes=walk.scratch_bytes + target.pick(dsp=0, thumb1=4 * routine.channels, c=0),
        code_bytes=REQUANTIZE_CODE_BYTES,
        arrays=tuple(arrays),
        routines=(routine,),
        values={"walk": walk, "scaling": scaling},
    )


def stream(operation: Convolution, scaling: Scaling, routine: Channelwise) -> Array:
    """Lay out all that `routine` loads, a row for each block of each call."""
    taps = len(routine.taps)
    first_outputs = routine.multiplier * covering(routine.channels, BLOCK)
    blocks = np.vstack([first_outputs + call for call in range(routine.multiplier)])
    w: NDArray[Any] = operation.weights.reshape(-1, taps)[blocks]
    bias = operation.bias[blocks]
    if routine.isa == "thumb1":
        words = np.hstack([bias, w.transpose(0, 2, 1).reshape(len(w), -1)]).astype(np.int32)
        comment = "for each block: 4 initial sums, then weights as [tap][channel]"
        return Array("weights", words, comment)
    doubling, dtype = (2, np.int16) if routine.wide else (1, np.int8)
    w = doubling * w.astype(dtype)
    pairs = w[:, :, : taps - taps % 2].reshape(len(w), 2, 2, taps // 2, 2)
    pairs = pairs.transpose((0, 3, 1, 2, 4) if routine.wide else (0, 3, 1, 4, 2))
    parts: list[NDArray[Any]] = [
        (doubling * bias).astype(np.int32),
        pairs,
        w[:, WORD_SPLIT if routine.wide else (0, 1, 2, 3), taps - taps % 2 :],
        scaling.table[blocks].astype(np.int32),
    ]
    rows = [np.ascontiguousarray(p).reshape(len(w), -1).view(np.int32) for p in parts if p.size]
    comment = "for each block: 4 initial sums, packed taps, 4 x (multiplier, addend, shift)"
    return Array("weights", np.hstack(rows), comment)
