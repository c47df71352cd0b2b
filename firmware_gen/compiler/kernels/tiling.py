"""Winograd's minimal filtering along one axis, for a window of any length and stride.

F(m, 3) gets m outputs of a 3-tap filter from m + 2 products. A stride parts a window into phases,
each a filter of stride 1 on its own samples, and a phase is cut into pieces of three taps. The
pieces' products are summed before the output transform, like those of further input channels.
The weight transforms are scaled to integers. `c/kernels/winograd.h` has the other two transforms.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.kernels.kernel import covering


@dataclass(frozen=True)
class Algorithm:
    """F(outputs, taps). Its outputs come out `scale` times too large."""

    outputs: int
    weight_transform: tuple[tuple[int, ...], ...]
    scale: int
    common_point: int  # the product that every output adds once, where the bias goes
    input_operations: int
    output_operations: int


PLAIN = Algorithm(1, ((1,),), 1, 0, 0, 0)
F2 = Algorithm(2, ((2, 0, 0), (1, 1, 1), (1, -1, 1), (0, 0, 2)), 2, 1, 4, 4)
F4 = Algorithm(
    4, ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 12)), 24, 1, 12, 10
)


@dataclass(frozen=True, eq=False)
class Tiling:
    """An algorithm laid over one axis of a window."""

    algorithm: Algorithm
    stride: int
    starts: NDArray[np.intp]  # each piece's first sample; its others follow a stride apart
    transform: NDArray[np.int32]  # [piece][point][tap of the window]

    @property
    def outputs(self) -> int:
        return self.algorithm.outputs

    @property
    def points(self) -> int:
        return len(self.algorithm.weight_transform)

    @property
    def advance(self) -> int:
        """Input samples from one tile to the next."""
        return self.outputs * self.stride

    @property
    def extent(self) -> int:
        """Input samples behind one tile."""
        return int(self.starts.max()) + (self.points - 1) * self.stride + 1

    @property
    def share(self) -> float:
        """Products, as a share of those of a direct convolution."""
        pieces, points, taps = self.transform.shape
        return float(pieces * points / (taps * self.outputs))


def tilings(length: int, stride: int, dilation: int) -> Iterator[Tiling]:
    """List the ways to run a window's axis: plainly, and by each algorithm that saves products."""
    taps = np.arange(length)
    yield Tiling(PLAIN, stride, taps * dilation, np.eye(length, dtype=np.int32)[:, None])
    if dilation > 1:
        return
    phases = range(min(stride, length))
    pieces = np.vstack([phase + stride * covering(len(taps[phase::stride]), 3) for phase in phases])
    chosen = (pieces[:, :, None] == taps) & first_uses(pieces)[:, :, None]
    for algorithm in (F4, F2):
        transform = np.array(algorithm.weight_transform, np.int32) @ chosen
        tiling = Tiling(algorithm, stride, pieces[:, 0], transform)
        if tiling.share < 1:
            yield tiling


def first_uses(indices: NDArray[np.intp]) -> NDArray[np.bool]:
    """Mark where each index first appears. Where pieces overlap, the later weights are zero."""
    marks = np.zeros(indices.size, bool)
    marks[np.unique(indices, return_index=True)[1]] = True
    return marks.reshape(indices.shape)
