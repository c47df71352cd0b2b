"""ADD and MUL; the activations, which become tables; and SOFTMAX."""

import itertools

import numpy as np

from firmware_gen.compiler import fixedpoint
from firmware_gen.compiler.fixedpoint import BYTES, INT32_MAX, Factor, Ints
from firmware_gen.compiler.graph import ADD_BITS, Binary, Lookup, Operation, Softmax
from firmware_gen.compiler.operators.node import Node, factor, image_shapes, quantize
from firmware_gen.compiler.reader import require

MAX_CLASSES = 4095  # more could overflow softmax's sum


def binary(node: Node) -> Operation:
    a, b, result = node.input(0), node.input(1), node.output
    pairs = list(itertools.zip_longest(a.shape[::-1], b.shape[::-1], fillvalue=1))[::-1]
    require(all(m == n or 1 in (m, n) for m, n in pairs), "its inputs do not broadcast")
    node.expect_shape([max(pair) for pair in pairs])
    if node.name == "MUL":
        addends, options = None, node.options("MulOptions")
        ratio = a.scale * b.scale / result.scale
    else:
        common, options = 2 * max(a.scale, b.scale), node.options("AddOptions")
        addends = factor(a.scale / common), factor(b.scale / common)
        ratio = common / (2**ADD_BITS * result.scale)
        require(ratio < 1, "its output's scale is too fine for its inputs")
    whole, first, second = image_shapes(result.shape, a.shape, b.shape)
    operation = Binary(
        node.name,
        (node.view(a, first), node.view(b, second)),
        node.view(result, whole),
        (a.zero_point, b.zero_point),
        addends,
        node.requantization(ratio, options["fusedActivationFunction"]),
    )
    if b.data is not None and b.size == 1:
        table = operation.apply(BYTES, b.data.ravel().astype(np.int64))
        return Lookup(node.name, operation.inputs[:1], operation.output, table)
    return operation


def relu(node: Node) -> Operation:
    ratio = node.input().scales / node.output.scales
    return _lookup(node, node.requantization(ratio, activation=1).apply(_centred(node)))


def relu6(node: Node) -> Operation:
    # TFLite Micro clips on the input's scale and does not rescale.
    return _lookup(node, np.clip(BYTES, node.input().zero_point, quantize(6, node.input())))


def leaky_relu(node: Node) -> Operation:
    alpha = np.float32(node.options("LeakyReluOptions")["alpha"])
    scale, x = node.input().scales, _centred(node)
    above = node.requantization(scale / node.output.scales).apply(x)
    below = node.requantization(scale * alpha / node.output.scales).apply(x)
    return _lookup(node, np.where(x >= 0, above, below))


def rescale(node: Node) -> Operation:
    """QUANTIZE from int8, which the converter puts ahead of a concatenation."""
    ratio = node.input().scale / node.output.scale
    return _lookup(node, node.requantization(ratio).apply(_centred(node)))


def logistic(node: Node) -> Operation:
    _require_probabilities(node)
    to_q4, x = Factor.of(node.input().scale * 2**27), _centred(node)
    require(0 <= to_q4.exponent[0] <= 62, "its input's scale is out of range")
    radius = fixedpoint.input_radius(4, int(to_q4.exponent[0]))
    z = to_q4.times(np.where(np.abs(x) < radius, x, 0))
    upper = fixedpoint.reciprocal_of_one_plus(fixedpoint.exponential(-np.abs(z), 4))
    curve = np.select([z > 0, z < 0], [upper, INT32_MAX - upper], 2**30)
    table = np.minimum(fixedpoint.rounding_shift(curve, 23) - 128, 127)
    return _lookup(node, np.select([x <= -radius, x >= radius], [-128, 127], table))


def softmax(node: Node) -> Operation:
    source = node.input()
    _require_probabilities(node)
    node.expect_shape(source.shape)
    classes = node.view(source, source.shape[-1:]).channels
    require(classes <= MAX_CLASSES, f"it has over {MAX_CLASSES} classes")
    real = node.options("SoftmaxOptions")["beta"] * source.scale * 2**26
    require(real > 1, "its beta or its input's scale is too small")
    to_q5, gaps = Factor.of(min(real, INT32_MAX)), np.arange(256)
    counted = gaps <= fixedpoint.input_radius(5, int(to_q5.exponent[0]))
    table = counted * fixedpoint.exponential(to_q5.times(-gaps * counted), 5)
    shape = (source.size // classes, 1, classes)
    return Softmax(node.name, (node.view(source, shape),), node.view(node.output, shape), table)


def _centred(node: Node) -> Ints:
    return BYTES - node.input().zero_point


def _require_probabilities(node: Node) -> None:
    usual = node.output.zero_point == -128 and abs(node.output.scale * 256 - 1) < 1e-3
    require(usual, "its output does not have the scale 1/256 and the zero point -128")


def _lookup(node: Node, table: Ints) -> Lookup:
    node.expect_shape(node.input().shape)
    (shape,) = image_shapes(node.output.shape)
    return Lookup(
        node.name, (node.view(node.input(), shape),), node.view(node.output, shape), table
    )
