"""Winograd's minimal filtering, exact in integers, for stride-1 windows of 3 x 3, 3 x 1 or 1 x 3.

Along an axis, F(m, 3) gets m outputs from m + 2 products. The weight transforms here are scaled to
integers, so a tile comes out as `scale * sum` modulo 2^32. Multiplying by the inverse of the
scale's odd part and shifting out the rest gives the sum, provided that the shift loses no high
bits, which the weights prove at compile time. `c/kernels/winograd.h` has the other two transforms.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from firmware_gen.compiler.fixedpoint import wrap
from firmware_gen.compiler.graph import Convolution
from firmware_gen.compiler.kernels.kernel import Kernel, Read, Target, aligned, ceil_div
from firmware_gen.compiler.kernels.product import (
    BLOCK,
    REQUANTIZE_CODE_BYTES,
    Product,
    blocks_for,
    requantize_instructions,
    scaling_array,
)
from firmware_gen.compiler.kernels.sliding import Region
from firmware_gen.compiler.requantization import scaling_of, sum_bound

# Added to every transformed input, which then lies in [0, 2^15): two of them can share a word
# through plain 32-bit arithmetic. The initial sums take its effect out again.
LIFT = 0x3200


@dataclass(frozen=True)
class Axis:
    """The algorithm along one axis."""

    outputs: int
    weight_transform: tuple[tuple[int, ...], ...]
    scale: int
    common_point: int  # the product that every output adds once, where the bias goes
    input_operations: int
    output_operations: int

    @property
    def points(self) -> int:
        return len(self.weight_transform)


_F4 = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 12))
_F2 = ((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2))
AXES = {  # by the window's length
    1: (Axis(1, ((1,),), 1, 0, 0, 0),),
    3: (Axis(4, _F4, 24, 1, 12, 10), Axis(2, _F2, 2, 1, 4, 4)),
}


def convolutions(operation: Convolution, target: Target) -> Iterator[Kernel]:
    window = operation.window
    if (
        target.optimize == "size"
        or window.size == (1, 1)
        or (window.stride, window.dilation, operation.groups) != ((1, 1), (1, 1), 1)
        or operation.inputs[0].channels % 4
    ):
        return
    for down, across in itertools.product(*(AXES.get(length, ()) for length in window.size)):
        scale = down.scale * across.scale
        if down.outputs % operation.pool[0] or across.outputs % operation.pool[1]:
            continue
        if sum_bound(operation).max() * (scale & -scale) < 2**31:
            for lanes in (2, 1) if target.isa == "dsp" else (1,):
                yield _kernel(operation, target, down, across, lanes)


def _kernel(operation: Convolution, target: Target, down: Axis, across: Axis, lanes: int) -> Kernel:
    source, output, scaling = operation.inputs[0], operation.output, scaling_of(operation)
    tile = down.outputs // operation.pool[0], across.outputs // operation.pool[1]
    points, scale = down.points * across.points, down.scale * across.scale
    blocks = blocks_for(output.channels)

    # A step is a row of tiles. Where a row is one tile, it is as many as make a full product.
    columns = ceil_div(output.width, tile[1])
    stacked = 2 if columns == 1 else 1
    rows = stacked * tile[0]
    steps = ceil_div(output.height, rows)
    region = Region(source, down.points, across.points, operation.window.fill)
    read = Read(
        source,
        (stacked - 1) * down.outputs + down.points,
        stacked * down.outputs,
        -operation.window.before[0],
    )

    full = Product(target.isa, "wide", source.channels, points, lanes, lanes, walks=True)
    tiles = columns * ceil_div(output.height, tile[0])
    lone = steps * (columns % lanes) if stacked == 1 else tiles % lanes
    calls = {full: (tiles - lone) // lanes} | ({replace(full, pixels=1): lone} if lone else {})

    weights = np.pad(operation.weights, ((0, blocks * BLOCK - output.channels), *[(0, 0)] * 3))
    matrices = np.einsum(
        "iy,jx,oyxc->oijc",
        np.array(down.weight_transform, np.int32),
        np.array(across.weight_transform, np.int32),
        weights,
        optimize=True,
    )
    initial = -LIFT * matrices.sum(3, np.int64)
    # The input transform sees bytes plus 128.
    bias = operation.bias - 128 * operation.weights.sum((1, 2, 3), np.int64)
    initial[: output.channels, down.common_point, across.common_point] += scale * bias
    # A word of input splits into channels (0, 2) and (1, 3).
    order = np.arange(source.channels).reshape(-1, 4)[:, [0, 2, 1, 3]].ravel()
    by_block = matrices[..., order].reshape(blocks, BLOCK, points, -1).transpose(0, 2, 1, 3)
    initial = wrap(initial).reshape(blocks, BLOCK, points).transpose(0, 2, 1)

    spread = 5 * points + across.points * (down.input_operations + 2)
    spread += down.points * (across.input_operations + 5)
    collect = points + down.points * (across.output_operations + 2 * across.outputs + 3) + 20
    collect += across.outputs * (down.output_operations + 3 + 2 * down.outputs)
    collect += 3 * (down.outputs * across.outputs - tile[0] * tile[1])
    transforms = spread * source.channels / 2 + collect * output.channels
    per_tile = transforms * target.pick(dsp=1, thumb1=1.6, c=1) + region.instructions(target)
    per_tile += tile[0] * (45 + tile[1] * output.channels * 0.25)
    per_tile += tile[0] * tile[1] * output.channels * requantize_instructions(scaling, target.isa)
    products = blocks * sum(count * (call.instructions + 8) for call, count in calls.items())

    tile_bytes = aligned(tile[0] * tile[1] * output.channels)
    # The region is dead once it is transformed, so the sums and the output tiles take its place.
    shared = max(region.size, full.sums_bytes + lanes * tile_bytes)
    twos = scale & -scale
    return Kernel(
        operation,
        f"winograd {down.outputs}x{across.outputs}, {lanes} at a time",
        "winograd",
        steps,
        (read,),
        rows,
        tiles * per_tile + products,
        blocks * sum(count * call.streamed_words for call, count in calls.items()),
        scratch_bytes=points * full.patch_bytes + shared,
        code_bytes=500 + 20 * points + REQUANTIZE_CODE_BYTES * tile[0],
        arrays=(
            full.pack(by_block.reshape(blocks, points * BLOCK, -1)),
            full.pack_bias(initial.reshape(blocks, -1)),
            scaling_array(scaling),
        ),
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
