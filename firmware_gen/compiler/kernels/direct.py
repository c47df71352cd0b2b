"""Convolutions and dense layers as products over patches of their input."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from firmware_gen.compiler.graph import Convolution, Dense, View, Window
from firmware_gen.compiler.kernels.gather import Gather, gather_for, gather_runs
from firmware_gen.compiler.kernels.kernel import (
    MAX_OFFSET,
    STEP_BYTES,
    Kernel,
    Read,
    Target,
    ceil_div,
    covering,
)
from firmware_gen.compiler.kernels.product import (
    BLOCK,
    Fused,
    Product,
    Style,
    product_for,
    styles,
)
from firmware_gen.compiler.kernels.scaling import (
    REQUANTIZE_CODE_BYTES,
    requantize_instructions,
    scaling_array,
)
from firmware_gen.compiler.kernels.sliding import Region, Slide, slides
from firmware_gen.compiler.requantization import scaling_of

MAX_POOLED_DEPTH = 256  # of all positions together, whose code is not shared
MAX_UNROLLED_CHANNELS = 10
MAX_DENSE_CHUNK = 1024  # input bytes that a dense layer takes in one step


class Pass(NamedTuple):
    """The routines for one or two pixels: a gather for each patch, and then the product."""

    gathers: tuple[Gather, ...]
    product: Product


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    fused = _fusion(operation, target)
    pools = bool(fused and fused.positions > 1)
    matrices = operation.weights.reshape(len(operation.weights), -1)
    for walk in slides(operation, operation.window, target, operation.pool):
        for style in styles(target, matrices, separate=pools):
            yield _convolution(operation, target, style, walk, fused)
        for style in styles(target, matrices) if pools else ():
            yield _convolution(operation, target, style, walk, None)


def _fusion(operation: Convolution, target: Target) -> Fused | None:
    """Return how the product can finish the layer's bytes itself, if it can."""
    scaling, outputs = scaling_of(operation), operation.output.channels
    channels, positions = outputs // operation.groups, math.prod(operation.pool)
    if (
        target.isa != "dsp"
        or not scaling.saturates
        or channels < BLOCK
        or outputs > MAX_OFFSET
        or (positions > 1 and positions * operation.weights[0].size > MAX_POOLED_DEPTH)
    ):
        return None
    return Fused(outputs, scaling.rounds_negatives, -channels % BLOCK, positions)


def dense_layers(operation: Dense, target: Target) -> Iterator[Kernel]:
    source = operation.inputs[0]
    if source.height == 1 and source.size <= MAX_DENSE_CHUNK:
        pointwise = Convolution(
            operation.name,
            (View(source.buffer, 1, 1, source.size),),
            operation.output,
            operation.weights[:, None, None, :],
            operation.bias,
            operation.requantization,
            Window((1, 1)),
        )
        for kernel in convolutions(pointwise, target):
            yield replace(kernel, name=kernel.name.replace("pointwise", "dense"))
    else:
        yield from _streaming_dense(operation, target)


def _convolution(
    operation: Convolution, target: Target, style: Style, walk: Slide, fused: Fused | None
) -> Kernel:
    scaling, groups, output = scaling_of(operation), operation.groups, operation.output
    channels = output.channels // groups
    rows = covering(channels, BLOCK).ravel() if fused else np.arange(channels)
    matrices = operation.weights.reshape(groups, channels, -1)[:, rows]
    runs, length = gather_runs(walk.taps, operation.weights.shape[3])
    down, across = operation.window.stride
    pooled = [walk.offset(y * down, x * across) for y, x in np.ndindex(operation.pool)]

    # How often the product runs on two pixels, and on one.
    together = 2 if target.isa == "dsp" else 1
    if len(pooled) > 1 and not fused:
        pooled += pooled[-1:] * (len(pooled) % together)  # a repeat leaves the maximum as it is
        calls = {together: output.height * output.width * len(pooled) // together}
    else:
        calls = walk.pieces(together)

    passes = []
    for n in calls:
        product = replace(product_for(target, style, matrices.shape[2], channels, n), fused=fused)
        gather = gather_for(product, runs, length)
        further = [replace(gather, subtracts=product.patch_bytes)] * (product.positions - 1)
        passes.append(Pass((gather, *further), product))
    (gather, *_), product = passes[0]

    work = walk.instructions(target) + groups * sum(
        calls[p.pixels] * (sum(g.instructions + 3 for g in gathers) + p.instructions + 3)
        for gathers, p in passes
    )
    bias = operation.bias.reshape(groups, channels)[:, rows]
    arrays = [
        product.pack(matrices[:, :, gather.order]),
        product.pack_bias(bias, scaling.table.reshape(groups, channels, 3)[:, rows]),
    ]
    sums_bytes, code_bytes = 0, 40 * len(pooled)
    if not fused:
        arrays.append(scaling_array(scaling))
        sums_bytes = product.sums_bytes * ceil_div(len(pooled), together)
        per_value = requantize_instructions(scaling, target.isa) + 1 + 3.5 * len(pooled)
        work += output.size * per_value
        # Clang unrolls the loop over channels.
        code_bytes += REQUANTIZE_CODE_BYTES * min(channels + 1, MAX_UNROLLED_CHANNELS)
    if operation.window.size == (1, 1):
        name = "pointwise"
    else:
        name = "few-input-channel" if operation.weights.shape[3] < 4 else "direct"
    return Kernel(
        operation,
        f"{name}, {style}",
        "direct",
        walk.steps,
        (walk.read,),
        walk.rows,
        work,
        groups * sum(calls[p.pixels] * p.streamed_words for _, p in passes),
        scratch_bytes=walk.scratch_bytes + product.positions * product.patch_bytes + sums_bytes,
        code_bytes=code_bytes,
        arrays=tuple(arrays),
        routines=tuple(dict.fromkeys(r for gathers, p in passes for r in (*gathers, p))),
        values={"walk": walk, "scaling": scaling, "passes": passes, "pooled": pooled},
    )


def _streaming_dense(operation: Dense, target: Target) -> Iterator[Kernel]:
    """Add each piece of the input to the sums as it appears, so that none has to be kept."""
    source, outputs = operation.inputs[0], operation.output.size
    piece = max(n for n in range(1, MAX_DENSE_CHUNK + 1) if source.row_bytes % n == 0)
    view = View(source.buffer, source.size // piece, 1, piece)
    steps = ceil_div(view.height, max(1, 2 * STEP_BYTES // piece))
    region = Region(view, ceil_div(view.height, steps), 1, 0)
    chunk, copies = region.rows * piece, region.rows > 1
    weights = np.pad(operation.weights, ((0, 0), (0, steps * chunk - source.size)))
    matrices = weights.reshape(outputs, steps, chunk).transpose(1, 0, 2)
    scaling = scaling_of(operation)
    finishing = outputs * (requantize_instructions(scaling, target.isa) + 6)

    for style in styles(target, matrices):
        product = product_for(target, style, chunk, outputs)
        gather = gather_for(product, (0,), chunk)
        per_step = gather.instructions + product.instructions + copies * region.instructions(target)
        yield Kernel(
            operation,
            f"streaming dense, {style}",
            "dense",
            steps,
            (Read(view, region.rows, region.rows),),
            0,
            steps * per_step + finishing,
            steps * product.streamed_words,
            scratch_bytes=copies * region.size + product.patch_bytes,
            state_bytes=product.sums_bytes,
            code_bytes=REQUANTIZE_CODE_BYTES,
            arrays=(
                product.pack(matrices[:, :, gather.order]),
                product.pack_bias(operation.bias[None]),
                scaling_array(scaling),
            ),
            routines=(gather, product),
            values={"region": region, "copies": copies, "scaling": scaling},
        )
