"""CONCATENATION, PAD and RESHAPE."""

import math

from firmware_gen.compiler.graph import Concatenation, Operation, Pad
from firmware_gen.compiler.operators.node import Node, image_shape
from firmware_gen.compiler.reader import MAX_RANK, require


def concatenation(node: Node) -> Operation:
    options, result = node.options("ConcatenationOptions"), node.output
    parts = [node.input(i) for i in range(max(len(node.operator.inputs), 1))]
    rank = len(result.shape)
    require(-rank <= options["axis"] < rank, "its axis is out of range")
    require(options["fusedActivationFunction"] == 0, "it has a fused activation")
    axis = options["axis"] % rank
    outer, inner = result.shape[:axis], result.shape[axis + 1 :]
    for part in parts:
        fits = len(part.shape) == rank and part.shape == (*outer, part.shape[axis], *inner)
        require(fits, "its inputs' shapes do not match")
        same = (part.scale, part.zero_point) == (result.scale, result.zero_point)
        require(same, "its inputs and output have different scales")
    node.expect_shape((*outer, sum(part.shape[axis] for part in parts), *inner))
    # All from the axis inwards counts as one pixel.
    height = next((length for length in outer if length > 1), 1)
    width = math.prod(outer) // height
    views = [node.view(t, (height, width, t.size // height // width)) for t in (*parts, result)]
    return Concatenation(node.name, tuple(views[:-1]), views[-1])


def pad(node: Node) -> Operation:
    source, amounts = node.input(), node.constant(1, "INT32", "INT64")
    require(
        amounts.shape == (len(source.shape), 2) and (amounts >= 0).all(), "its amounts are invalid"
    )
    node.expect_shape(
        [n + sum(ends) for n, ends in zip(source.shape, amounts.tolist(), strict=True)]
    )
    top, left, front = (n - 1 for n in image_shape((amounts[:, 0] + 1).tolist()))
    inputs, output = (node.view(source),), node.view(node.output)
    return Pad(node.name, inputs, output, (top, left, front), node.output.zero_point)


def check_reshape(node: Node) -> None:
    """Check a RESHAPE, SQUEEZE or EXPAND_DIMS against the shape that the file gives its output."""
    found = node.output.shape
    require(node.input().size == node.output.size, "its input and output differ in size")
    if node.name == "RESHAPE" and node.optional(1):
        wanted = node.constant(1, "INT32", "INT64").ravel()[: MAX_RANK + 1].tolist()
        agrees = all(w in (n, -1) for w, n in zip(wanted, found, strict=False))
        require(agrees, f"its output has the shape {found}, not {tuple(wanted)}")
