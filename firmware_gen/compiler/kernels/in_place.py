"""Convolutions that read each tap where it lies, so that they need almost no scratch.

A tap outside the input reads a constant pixel of padding.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from firmware_gen.compiler.graph import Convolution
from firmware_gen.compiler.kernels import depthwise
from firmware_gen.compiler.kernels.gather import gather_for
from firmware_gen.compiler.kernels.kernel import Array, Kernel, Read, Target, ceil_div
from firmware_gen.compiler.kernels.product import (
    blocks_for,
    product_for,
    styles,
)
from firmware_gen.compiler.kernels.scaling import (
    REQUANTIZE_CODE_BYTES,
    requantize_instructions,
    scaling_array,
)
from firmware_gen.compiler.requantization import scaling_of

MIN_CHANNELS = 16  # with fewer, finding a tap costs too much, and a copy is small anyway
TAP_INSTRUCTIONS = 12


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    if operation.inputs[0].channels < MIN_CHANNELS or operation.window.size == (1, 1):
        return
    if operation.groups == 1:
        yield from _direct(operation, target)
    elif operation.groups == operation.inputs[0].channels == operation.output.channels:
        yield from _depthwise(operation, target)


def _outline(operation: Convolution, name: str, template: str) -> Kernel:
    """Return a kernel's steps and its padding. A step is a row, or two rows of one pixel."""
    source, output, window = operation.inputs[0], operation.output, operation.window
    rows = min(2, output.height) if output.width == 1 else 1
    sums = rows * operation.pool[0]
    read = Read(source, window.extent(sums)[0], sums * window.stride[0], -window.before[0])
    padding = Array("padding", np.full(source.channels, window.fill, np.int8), "a pixel of padding")
    steps = ceil_div(output.height, rows)
    taps = output.height * output.width * math.prod(operation.pool) * math.prod(window.size)
    work = taps * TAP_INSTRUCTIONS
    return Kernel(operation, name, template, steps, (read,), rows, work, arrays=(padding,))


def _direct(operation: Convolution, target: Target) -> Iterator[Kernel]:
    """Add one tap at a time to the sums of one or two pixels. Padding's products are constants."""
    output, scaling = operation.output, scaling_of(operation)
    outputs, *_, inputs = operation.weights.shape
    matrices = operation.weights.reshape(outputs, -1, inputs).swapaxes(0, 1)
    counts, padded = _tap_counts(operation, target.pick(dsp=2, thumb1=1, c=1))
    finishing = output.size * math.prod(operation.pool)
    fixed_work = 5 * outputs * padded + finishing * (
        requantize_instructions(scaling, target.isa) + 9
    )
    constants = [scaling_array(scaling)]
    if padded:
        sums = operation.window.fill * matrices.sum(2, np.int32)
        constants.append(Array("padded", sums, "what each tap adds when it lies in the padding"))

    for style in styles(target, matrices, separate=True):
        calls = {}
        for n, count in counts.items():
            product = replace(product_for(target, style, inputs, outputs, n), resumes=n > 1)
            calls[gather_for(product, (0,), inputs), product] = count
        gather, product = next(iter(calls))
        outline = _outline(operation, f"tap by tap, {style}", "tap_by_tap")
        work = sum(count * (g.instructions + p.instructions + 8) for (g, p), count in calls.items())
        yield replace(
            outline,
            work=outline.work + fixed_work + work,
            streamed_words=sum(count * p.streamed_words for (_, p), count in calls.items()),
            scratch_bytes=product.patch_bytes + product.sums_bytes,
            code_bytes=len(calls) * (400 + 2 * REQUANTIZE_CODE_BYTES),
            arrays=(
                product.pack(matrices[:, :, gather.order]),
                product.pack_bias(operation.bias[None]),
                *constants,
                *outline.arrays,
            ),
            routines=tuple(routine for both in calls for routine in both),
            values={"scaling": scaling, "passes": list(calls), "padded": padded > 0},
        )


def _tap_counts(operation: Convolution, together: int) -> tuple[dict[int, int], int]:
    """Count the products by their pixels, and the pixels' taps that need none."""
    window, inside = operation.window, []
    for axis, pool in enumerate(operation.pool):
        sums = np.arange(operation.output.shape[axis] * pool) * window.stride[axis]
        taps = sums[:, None] + np.arange(window.size[axis]) * window.dilation[axis]
        taps = taps.reshape(len(sums) // pool, -1) - window.before[axis]
        inside.append((taps >= 0) & (taps < operation.inputs[0].shape[axis]))
    along, lines = inside if operation.output.width == 1 else inside[::-1]
    whole = len(along) - len(along) % together
    parts = [(together, along[:whole]), (1, along[whole:])]
    counts = {
        n: int(part.reshape(-1, n, along.shape[1]).any(1).sum() * lines.sum())
        for n, part in parts
        if len(part)
    }
    return counts, along.size * lines.size - sum(n * count for n, count in counts.items())


def _depthwise(operation: Convolution, target: Target) -> Iterator[Kernel]:
    """Make a pixel from a table of its taps' addresses."""
    scaling, output = scaling_of(operation), operation.output
    taps, pixels = math.prod(operation.window.size), output.height * output.width
    if target.isa != "dsp" or not scaling.saturates or taps > depthwise.MAX_UNROLLED_TAPS:
        return
    routine = depthwise.Channelwise(
        target.isa,
        tuple(range(0, 4 * taps, 4)),
        output.channels,
        multiplier=1,
        pixel_step=0,
        wide=not target.compact,
        rounds_negatives=scaling.rounds_negatives,
        indirect=True,
    )
    weights = depthwise.stream(operation, scaling, routine)
    outline = _outline(operation, f"{routine.name}, in place", "depthwise_in_place")
    yield replace(
        outline,
        work=outline.work + pixels * (blocks_for(output.channels) * routine.instructions + 25),
        streamed_words=pixels * (weights.values.size + blocks_for(output.channels) * taps),
        scratch_bytes=4 * taps,
        code_bytes=200,
        arrays=(weights, *outline.arrays),
        routines=(routine,),
    )
