"""An operator with its operands resolved, and the checks that all families share."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from firmware_gen.compiler.fixedpoint import Factor, round_away
from firmware_gen.compiler.graph import Pair, Requantization, View, Window
from firmware_gen.compiler.reader import ModelError, Operator, Tensor, require

MAX_WINDOW = 4096  # a window's extent or stride, along one axis

# The real range of each fused activation: NONE, RELU, RELU_N1_TO_1 and RELU6.
_ACTIVATIONS = {0: (-np.inf, np.inf), 1: (0, np.inf), 2: (-1, 1), 3: (0, 6)}


def check_int8(tensor: Tensor) -> Tensor:
    """Return `tensor` if it holds int8 values on one valid scale."""
    require(tensor.kind == "INT8", f"tensor {tensor.index} is {tensor.kind}, not INT8")
    require(tensor.size, f"tensor {tensor.index} is empty")
    require(
        len(tensor.scales) == len(tensor.zero_points) == 1
        and 0 < tensor.scale < np.inf
        and -128 <= tensor.zero_point <= 127,
        f"tensor {tensor.index} lacks one valid scale and zero point",
    )
    return tensor


def factor(reals: ArrayLike) -> Factor:
    """Quantize a ratio of scales."""
    require((np.abs(reals) < 2**29).all(), "its scales differ by more than 2^29")
    return Factor.of(reals)


def image_shape(shape: Sequence[int]) -> tuple[int, int, int]:
    """Return a shape as (height, width, channels)."""
    padded = (1, 1, 1, *shape)
    require(set(padded[:-3]) <= {1}, f"the shape {tuple(shape)} has a batch above 1")
    return padded[-3], padded[-2], padded[-1]


def image_shapes(whole: Sequence[int], *parts: Sequence[int]) -> list[tuple[int, int, int]]:
    """Return a shape, and shapes that broadcast to it, as (height, width, channels).

    Where there are more axes than three, neighbours that broadcast alike are merged.
    """
    axes = [
        np.array(axis) for axis in zip_longest(*(s[::-1] for s in (whole, *parts)), fillvalue=1)
    ]
    if math.prod(whole[:-3]) > 1:
        axes = [axis for axis in axes if axis[0] > 1]
        for i in reversed(range(len(axes) - 1)):
            if len(axes) > 3 and ((axes[i] > 1) == (axes[i + 1] > 1)).all():
                axes[i] *= axes.pop(i + 1)
        require(len(axes) <= 3, "its axes do not merge into three")
    return [image_shape([int(axis[i]) for axis in axes[::-1]]) for i in range(1 + len(parts))]


@dataclass(frozen=True)
class Node:
    """An operator, and the buffer that holds each tensor computed so far."""

    operator: Operator
    buffers: Mapping[int, int]
    integers: Mapping[int, NDArray[Any]]  # the values of tensors that were folded

    @property
    def name(self) -> str:
        return self.operator.name

    @property
    def output(self) -> Tensor:
        return check_int8(self.operator.outputs[0])

    def optional(self, position: int) -> Tensor | None:
        inputs = self.operator.inputs
        return inputs[position] if position < len(inputs) else None

    def operand(self, position: int) -> Tensor:
        tensor = self.optional(position)
        if tensor is None:
            raise ModelError(f"input {position} is missing")
        return tensor

    def input(self, position: int = 0) -> Tensor:
        """Return an int8 input that is computed already, or constant."""
        tensor = check_int8(self.operand(position))
        known = tensor.index in self.buffers or tensor.data is not None
        require(known, f"tensor {tensor.index} is read before it is written")
        return tensor

    def constant(self, position: int, *kinds: str) -> NDArray[Any]:
        tensor = self.operand(position)
        require(tensor.kind in kinds, f"input {position} is {tensor.kind}, not {kinds[0]}")
        data = self.integers.get(tensor.index, tensor.data)
        if data is None:
            raise ModelError(f"input {position} is not constant")
        return data

    def options(self, kind: str) -> Mapping[str, Any]:
        found = self.operator.options_kind
        require(found in (kind, "NONE"), f"it has {found} in place of {kind}")
        return _Options(self.operator.options)

    def view(self, tensor: Tensor, shape: Sequence[int] | None = None) -> View:
        buffer = self.buffers.get(tensor.index, tensor.index)
        return View(buffer, *image_shape(tensor.shape if shape is None else shape))

    def expect_shape(self, shape: Sequence[int]) -> None:
        found = self.output.shape
        require(found == tuple(shape), f"its output has the shape {found}, not {tuple(shape)}")

    def limits(self, activation: int) -> Pair:
        """Return the output bytes between which a fused activation clips."""
        require(activation in _ACTIVATIONS, "its fused activation is not RELU, RELU6 or none")
        low, high = (quantize(bound, self.output) for bound in _ACTIVATIONS[activation])
        return low, high

    def requantization(self, reals: ArrayLike, activation: int = 0) -> Requantization:
        return Requantization(factor(reals), self.output.zero_point, self.limits(activation))

    def window(self, options: Mapping[str, Any], size: Pair, *, channels: int, fill: int) -> Window:
        """Return the window of a convolution or pool, after checking the output's shape."""
        shape = self.input().shape
        require(len(shape) == 4, "its input is not 4-dimensional")
        require(shape[0] == 1, f"its input {shape} has a batch above 1")
        require(options["padding"] in (0, 1), "its padding is neither SAME nor VALID")
        stride = options["strideH"], options["strideW"]
        dilation = options.get("dilationHFactor", 1), options.get("dilationWFactor", 1)
        extents = Window(size, stride, dilation).extent()
        require(
            all(1 <= n <= MAX_WINDOW for n in (*size, *stride, *dilation, *extents)),
            f"its window, stride or dilation is outside 1 to {MAX_WINDOW}",
        )
        outputs, before = [], []
        for length, extent, step in zip(shape[1:3], extents, stride, strict=True):
            outputs.append(-(-(length - extent + 1 if options["padding"] else length) // step))
            before.append(max((outputs[-1] - 1) * step + extent - length, 0) // 2)
        self.expect_shape((1, *outputs, channels))
        return Window(size, stride, dilation, (before[0], before[1]), fill)


def quantize(real: float, tensor: Tensor) -> int:
    """Return the byte of `tensor` that is nearest to `real`, dividing in float32."""
    steps = np.clip(np.float32(real) / tensor.scales[0], -256, 256)
    return min(max(tensor.zero_point + round_away(float(steps)), -128), 127)


class _Options(dict[str, Any]):
    """An option that the file leaves out is zero."""

    def __missing__(self, key: str) -> int:
        return 0
