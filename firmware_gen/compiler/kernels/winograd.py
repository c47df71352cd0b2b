"""Convolutions by Winograd's minimal filtering, exact in integers.

A tile comes out as `scale * sum` modulo 2^32. Multiplying by the inverse of the scale's odd part
and shifting out the rest gives the sum, provided that the shift loses no high bits, which the
weights prove at compile time.
"""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from firmware_gen.compiler.fixedpoint import wrap
from firmware_gen.compiler.graph import Convolution, Pair, View
from firmware_gen.compiler.kernels.kernel import (
    WORD_SPLIT,
    Array,
    Kernel,
    Read,
    Target,
    aligned,
    ceil_div,
    covering,
)
from firmware_gen.compiler.kernels.product import (
    BLOCK,
    Product,
    blocks_for,
)
from firmware_gen.compiler.kernels.scaling import (
    REQUANTIZE_CODE_BYTES,
    requantize_instructions,
    scaling_array,
)
from firmware_gen.compiler.kernels.sliding import Region
from firmware_gen.compiler.kernels.tiling import Tiling, first_uses, tilings
from firmware_gen.compiler.requantization import scaling_of, sum_bound

# Added to every transformed input, which then lies in [0, 2^15): two of them can share a word
# through plain 32-bit arithmetic. The initial sums take its effect out again.
LIFT = 0x3200

STACK_BYTES = 760  # the transforms keep a tile there
MAX_SHARE = 0.8  # of a direct convolution's products; the transforms cost more than the rest
MAX_LENGTH = 128  # of a window's axis
MAX_WEIGHTS = 1 << 20  # transformed; more would fill a microcontroller's flash


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    window, (outputs, *_, inputs) = operation.window, operation.weights.shape
    if (
        target.compact
        or max(window.size) > MAX_LENGTH
        or inputs < 4
        or (operation.groups > 1 and outputs % (BLOCK * operation.groups))
    ):
        return
    bound = sum_bound(operation).max()
    for down, across in itertools.product(
        *map(tilings, window.size, window.stride, window.dilation)
    ):
        scale, share = down.algorithm.scale * across.algorithm.scale, down.share * across.share
        if (
            share <= MAX_SHARE
            and share * down.outputs * across.outputs * operation.weights.size <= MAX_WEIGHTS
            and down.outputs % operation.pool[0] == across.outputs % operation.pool[1] == 0
            and bound * (scale & -scale) < 2**31
        ):
            yield from _kernels(operation, target, down, across)


def _kernels(
    operation: Convolution, target: Target, down: Tiling, across: Tiling
) -> Iterator[Kernel]:
    source, output, scaling = operation.inputs[0], operation.output, scaling_of(operation)
    tile = down.outputs // operation.pool[0], across.outputs // operation.pool[1]
    points, scale = down.points * across.points, down.algorithm.scale * across.algorithm.scale
    blocks, twos = blocks_for(output.channels), scale & -scale

    # A step is a row of tiles. Where a row is one tile, it is as many as make a full product.
    columns = ceil_div(output.width, tile[1])
    stacked = 2 if columns == 1 else 1
    rows = stacked * tile[0]
    steps = ceil_div(output.height, rows)
    tiles = columns * ceil_div(output.height, tile[0])
    region = Region(source, down.extent, across.extent, operation.window.fill)
    reach = (stacked - 1) * down.advance + down.extent
    read = Read(source, reach, stacked * down.advance, -operation.window.before[0])

    # Where each word of a group's patch begins in the region.
    firsts = covering(operation.weights.shape[3], 4)[:, 0]
    words = np.add.outer(down.starts * region.pitch, across.starts * source.channels)
    words = np.add.outer(words, firsts).ravel()
    single = Product(target.isa, "wide", 4 * len(words), points, walks=True)
    arrays = [*_operands(operation, down, across, single), scaling_array(scaling)]
    if (words != 4 * np.arange(len(words))).any():
        arrays.append(Array("words", words.astype(np.int32), "a patch's words in a region"))

    per_tile = region.instructions(target) + tile[0] * (45 + tile[1] * output.channels * 0.25)
    per_tile += operation.groups * len(words) * _spread_instructions(down, across, source, target)
    per_tile += output.channels * _collect_instructions(down, across, tile, target)
    per_tile += tile[0] * tile[1] * output.channels * requantize_instructions(scaling, target.isa)
    tile_bytes = aligned(tile[0] * tile[1] * output.channels)

    for lanes in (2, 1) if target.isa == "dsp" else (1,):
        full = replace(single, pixels=lanes, lanes=lanes)
        lone = steps * (columns % lanes) if stacked == 1 else tiles % lanes
        calls = {full: (tiles - lone) // lanes} | ({replace(full, pixels=1): lone} if lone else {})
        products = blocks * sum(count * (call.instructions + 8) for call, count in calls.items())
        # The region is dead once it is transformed, so the sums and the tiles take its place.
        shared = max(region.size, full.sums_bytes + lanes * tile_bytes)
        yield Kernel(
            operation,
            f"winograd {down.outputs}x{across.outputs}, {lanes} at a time",
            "winograd",
            steps,
            (read,),
            rows,
            tiles * per_tile + products,
            blocks * sum(count * call.streamed_words for call, count in calls.items()),
            scratch_bytes=operation.groups * points * full.patch_bytes + shared,
            stack_bytes=STACK_BYTES,
            code_bytes=400 + 36 * points + REQUANTIZE_CODE_BYTES * down.outputs * across.outputs,
            arrays=tuple(arrays),
            routines=tuple(calls),
            values={
                "down": down,
                "across": across,
                "tile": tile,
                "tile_bytes": tile_bytes,
                "columns": columns,
                "region": region,
                "scaling": scaling,
                "lift": LIFT * 0x10001,
                "inverse": pow(scale // twos, -1, 2**32),
                "spare_bits": twos.bit_length() - 1,
            },
        )


def _operands(
    operation: Convolution, down: Tiling, across: Tiling, product: Product
) -> tuple[Array, Array]:
    """Return the transformed weights and the initial sums, a row for each block of channels."""
    outputs, *_, inputs = operation.weights.shape
    blocks = blocks_for(outputs)
    channels = covering(inputs, 4)[:, WORD_SPLIT].ravel()
    weights = operation.weights[..., channels] * first_uses(channels)
    weights = np.pad(weights, ((0, blocks * BLOCK - outputs), *[(0, 0)] * 3))
    matrices = np.einsum(
        "piy,qjx,oyxc->oijpqc", down.transform, across.transform, weights, optimize=True
    )
    initial = -LIFT * matrices.sum((3, 4, 5), np.int64)
    # The input transform sees bytes plus 128.
    bias = operation.bias - 128 * operation.weights.sum((1, 2, 3), np.int64)
    first, second = down.algorithm, across.algorithm
    initial[:outputs, first.common_point, second.common_point] += first.scale * second.scale * bias
    matrices = matrices.reshape(blocks, BLOCK, product.blocks, -1).transpose(0, 2, 1, 3)
    initial = wrap(initial).reshape(blocks, BLOCK, -1).transpose(0, 2, 1)
    return (
        product.pack(matrices.reshape(blocks, product.blocks * BLOCK, -1)),
        product.pack_bias(initial.reshape(blocks, -1)),
    )


def _spread_instructions(down: Tiling, across: Tiling, source: View, target: Target) -> float:
    """Predict the input transform of one word of each sample."""
    points = down.points * across.points
    count = across.points * down.algorithm.input_operations
    count += down.points * across.algorithm.input_operations
    count = 2 * count + (14 if min(down.points, across.points) > 1 else 7) * points + 10
    unaligned = target.pick(dsp=0, thumb1=9, c=0) * points * (source.channels % 4 > 0)
    return count * target.pick(dsp=1, thumb1=1.6, c=1) + unaligned


def _collect_instructions(down: Tiling, across: Tiling, tile: Pair, target: Target) -> float:
    """Predict the output transform of one channel."""
    sums = down.outputs * across.outputs
    count = down.points * (across.points + across.algorithm.output_operations)
    count += across.outputs * down.algorithm.output_operations
    count += 2 * down.points * across.outputs * (min(down.points, across.points) > 1)
    count += 2 * sums + 2 * (sums - tile[0] * tile[1]) + 14
    return count * target.pick(dsp=1, thumb1=1.6, c=1)
