"""3 x 3 convolutions of one input channel each, whose weights stay in registers along a line."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from firmware_gen.compiler.graph import Convolution
from firmware_gen.compiler.kernels.kernel import (
    MAX_OFFSET,
    Array,
    Kernel,
    Routine,
    Target,
    ceil_div,
)
from firmware_gen.compiler.kernels.sliding import REGION_BYTES, Slide, slides
from firmware_gen.compiler.requantization import Scaling, scaling_of

MAX_PIXELS = 24  # in one call, which is unrolled
WORDS = 8  # of constants for each output channel


@dataclass(frozen=True)
class Stencil(Routine):
    """Makes `pixels` pixels, a channel at a time. Each input is loaded once, for all its uses."""

    kind: ClassVar[str] = "stencil"

    pixels: int
    stride: int
    rows: tuple[int, ...]  # the offset of each row of taps
    inputs: int  # channels
    outputs: int
    rounds_negatives: bool

    @property
    def columns(self) -> dict[int, list[tuple[int, int]]]:
        """For each column's offset, the (pixel, tap) that it serves, the earliest pixel first."""
        uses: dict[int, list[tuple[int, int]]] = {}
        for pixel, tap in np.ndindex(self.pixels, 3):
            uses.setdefault((pixel * self.stride + tap) * self.inputs, []).append((pixel, tap))
        return uses

    @property
    def _per_channel(self) -> int:
        return 8 + 4 * len(self.columns) + (10 + self.rounds_negatives) * self.pixels

    @property
    def instructions(self) -> float:
        return 10 + self.outputs * self._per_channel

    @property
    def code_bytes(self) -> int:
        return 24 + 4 * self._per_channel


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    window, scaling = operation.window, scaling_of(operation)
    if (
        target.isa != "dsp"
        or target.compact
        or (operation.weights.shape[1:], operation.pool) != ((3, 3, 1), (1, 1))
        or window.dilation[1] > 1
        or operation.output.width == 1
        or not scaling.saturates
    ):
        return
    # A line's first two columns make no pixel, so longer lines are worth a larger copy.
    for walk in slides(operation, window, target, limits=(MAX_OFFSET, *REGION_BYTES)):
        pixels = ceil_div(walk.span, ceil_div(walk.span, MAX_PIXELS))
        reach = walk.taps[-1] + (pixels - 1) * walk.pixel_step
        if max(reach, pixels * operation.output.channels) <= MAX_OFFSET:
            yield _kernel(operation, target, walk, scaling, pixels)


def _kernel(
    operation: Convolution, target: Target, walk: Slide, scaling: Scaling, pixels: int
) -> Kernel:
    inputs, outputs = operation.groups, operation.output.channels
    calls = {
        Stencil(
            target.isa,
            length,
            operation.window.stride[1],
            tuple(walk.taps[::3]),
            inputs,
            outputs,
            scaling.rounds_negatives,
        ): count
        for length, count in walk.pieces(pixels).items()
    }
    w = 2 * operation.weights[..., 0].astype(np.int16)  # requantization starts from twice the sum
    multiplier, addend, shift = scaling.table.T
    advances = (np.arange(outputs) + 1) % (outputs // inputs) == 0
    upper_rows = w[:, :2].swapaxes(1, 2).reshape(outputs, 6)
    halves = np.column_stack([upper_rows, w[:, 2, :2], shift + 256 * advances, w[:, 2, 2]])
    packed = halves.astype(np.int16).view(np.int32)
    words = np.column_stack([packed, 2 * operation.bias, multiplier, addend])
    comment = (
        "for each channel: taps and shift as the routine says, initial sum, multiplier, addend"
    )
    return Kernel(
        operation,
        "depthwise, along lines" if inputs > 1 else "one-input-channel, along lines",
        "stencils",
        walk.steps,
        (walk.read,),
        walk.rows,
        walk.instructions(target) + sum(r.instructions * count for r, count in calls.items()),
        WORDS * outputs * sum(calls.values()),
        scratch_bytes=walk.scratch_bytes,
        arrays=(Array("weights", words.astype(np.int32), comment),),
        routines=tuple(calls),
        values={"walk": walk},
    )
