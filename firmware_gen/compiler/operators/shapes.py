"""The arithmetic on shapes that a dynamic batch leaves behind, worked out for a batch of 1."""

import math
from collections.abc import Container
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.operators.node import Node
from firmware_gen.compiler.reader import MAX_ELEMENTS, MAX_RANK, require


def shape(node: Node) -> NDArray[Any]:
    return np.array(node.operand(0).shape)


def strided_slice(node: Node) -> NDArray[Any]:
    options = node.options("StridedSliceOptions")
    values, *bounds = (node.constant(i, "INT32") for i in range(4))
    require(
        values.ndim == 1 and all(bound.size == 1 for bound in bounds), "it does not slice a shape"
    )
    begin, end, stride = (bound.item() for bound in bounds)
    require(stride, "its stride is zero")
    if options["shrinkAxisMask"]:
        return values[begin:][:1]
    return values[
        None if options["beginMask"] else begin : None if options["endMask"] else end : stride
    ]


def pack(node: Node) -> NDArray[Any]:
    parts = [node.constant(i, "INT32") for i in range(len(node.operator.inputs))]
    require(all(part.size == 1 for part in parts), "it does not pack a shape")
    return np.array([part.item() for part in parts])


def concatenation(node: Node) -> NDArray[Any]:
    parts = [_lengths(node, i) for i in range(max(len(node.operator.inputs), 1))]
    return np.concatenate(parts)


def gather(node: Node) -> NDArray[Any]:
    lengths, axes = _lengths(node, 0), _lengths(node, 1)
    require(((axes >= 0) & (axes < len(lengths))).all(), "an index is out of range")
    return lengths[axes.astype(np.intp)]


def product(node: Node) -> NDArray[Any]:
    size = math.prod(_lengths(node, 0).tolist())
    require(0 <= size <= MAX_ELEMENTS and node.constant(1, "INT32").size, "it gives no size")
    return np.array([size])


def _lengths(node: Node, position: int) -> NDArray[Any]:
    values = node.constant(position, "INT32")
    require(values.ndim <= 1 and values.size <= MAX_RANK, "it does not work on a shape")
    return values.ravel()


def true_output_shape(node: Node, resized: Container[int]) -> tuple[int, ...] | None:
    """Return the shape of an operator's output, if the file has only a placeholder for it.

    With a dynamic batch, a dense layer on many positions is a RESHAPE to a matrix of a computed
    shape, the product, and a RESHAPE back. The file gives the lengths between them as 1.
    """
    source, result, wanted = node.operand(0), node.operator.outputs[0], node.optional(1)
    if node.name != "RESHAPE":
        follows = source.index in resized and result.kind == "INT8"
        return (*source.shape[:-1], *result.shape[-1:]) if follows else None
    if wanted and wanted.index in node.integers and result.size != source.size:
        lengths = tuple(_lengths(node, 1).tolist())
        return lengths if min(lengths, default=0) > 0 else None
    return None
