"""The compiler's graph: operations on bytes, with every scale already turned into integers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.fixedpoint import Factor, Ints

Pair = tuple[int, int]  # rows, columns
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class View:
    """A buffer's bytes seen as rows of pixels. A reshape is only another view of a buffer."""

    buffer: int
    height: int
    width: int
    channels: int

    @property
    def shape(self) -> Shape:
        return self.height, self.width, self.channels

    @property
    def row_bytes(self) -> int:
        return self.width * self.channels

    @property
    def size(self) -> int:
        return self.height * self.row_bytes


@dataclass(frozen=True)
class Window:
    """Which input pixels an output pixel reads. Those outside the input read as `fill`."""

    size: Pair
    stride: Pair = (1, 1)
    dilation: Pair = (1, 1)
    before: Pair = (0, 0)  # padding above and to the left
    fill: int = 0

    def extent(self, rows: int = 1, columns: int = 1) -> Pair:
        """Return the size of the input region behind a block of output pixels."""
        return (
            (rows - 1) * self.stride[0] + (self.size[0] - 1) * self.dilation[0] + 1,
            (columns - 1) * self.stride[1] + (self.size[1] - 1) * self.dilation[1] + 1,
        )


@dataclass(frozen=True, eq=False)
class Requantization:
    """From an int32 sum to int8: `clip(factor * sum + zero_point, *limits)`."""

    factor: Factor
    zero_point: int
    limits: Pair = (-128, 127)

    def apply(self, sums: Ints) -> Ints:
        return np.clip(self.factor.times(sums) + self.zero_point, *self.limits)


@dataclass(frozen=True, eq=False)
class Operation:
    """Reads `inputs` and writes all of `output`. `name` lists the file's operators behind it."""

    name: str
    inputs: tuple[View, ...]
    output: View


@dataclass(frozen=True, eq=False)
class Weighted(Operation):
    """A weighted sum of raw input bytes. The input's zero point is folded into `bias`."""

    weights: NDArray[np.int8]  # output channels first
    bias: Ints
    requantization: Requantization

    @property
    def macs(self) -> int:
        return self.output.height * self.output.width * self.weights.size


@dataclass(frozen=True, eq=False)
class Convolution(Weighted):
    """Weights are (outputs, rows, columns, inputs of a group). Depthwise has one input a group."""

    window: Window
    pool: Pair = (1, 1)  # each output is the maximum over such a block of sums

    @property
    def groups(self) -> int:
        return self.inputs[0].channels // self.weights.shape[3]

    @property
    def macs(self) -> int:
        return super().macs * math.prod(self.pool)


@dataclass(frozen=True, eq=False)
class Dense(Weighted):
    """Weights are (outputs, every byte of the input)."""


@dataclass(frozen=True, eq=False)
class Pool(Operation):
    """An average leaves padding out of its count."""

    kind: Literal["max", "average"]
    window: Window
    limits: Pair


@dataclass(frozen=True, eq=False)
class Reduce(Operation):
    """Reduces each axis on which the output has length 1.

    "mean" requantizes `sum + offset`; "average" divides the sum by its count and then clips.
    """

    kind: Literal["max", "mean", "average"]
    offset: int
    requantization: Requantization


@dataclass(frozen=True, eq=False)
class Binary(Operation):
    """Requantizes the product of two centred inputs, or with `addends` their rescaled sum.

    Inputs broadcast along their axes of length 1.
    """

    zero_points: Pair
    addends: tuple[Factor, Factor] | None
    requantization: Requantization

    def apply(self, a: Ints, b: Ints) -> Ints:
        a, b = a - self.zero_points[0], b - self.zero_points[1]
        if self.addends is None:
            return self.requantization.apply(a * b)
        first, second = self.addends
        return self.requantization.apply(first.times(a << ADD_BITS) + second.times(b << ADD_BITS))


ADD_BITS = 20  # the headroom that ADD gives its inputs


@dataclass(frozen=True, eq=False)
class Lookup(Operation):
    """Any function of one byte. `table` is indexed by the byte as unsigned."""

    table: Ints


@dataclass(frozen=True, eq=False)
class Concatenation(Operation):
    """Each output pixel is the inputs' pixels, one after another."""


@dataclass(frozen=True, eq=False)
class Pad(Operation):
    before: Shape
    fill: int


@dataclass(frozen=True, eq=False)
class Transpose(Operation):
    """Swaps the rows and columns of the model's input."""


@dataclass(frozen=True, eq=False)
class Softmax(Operation):
    """`exponentials[d]` is, in Q0.31, e to the score that lies d steps below a pixel's greatest."""

    exponentials: Ints


@dataclass(frozen=True)
class Port:
    """A model's input or output: its real value is `scale * (byte - zero_point)`."""

    shape: tuple[int, ...]
    scale: float
    zero_point: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Graph:
    """Operations in an order that can run. The last one writes the model's output."""

    input: Port
    output: Port
    input_buffer: int
    operations: tuple[Operation, ...]
    constants: Mapping[int, NDArray[np.int8]]  # the operations' constant inputs, by buffer

    @property
    def output_buffer(self) -> int:
        return self.operations[-1].output.buffer
