"""CONV_2D, DEPTHWISE_CONV_2D and FULLY_CONNECTED."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.fixedpoint import Ints, wrap
from firmware_gen.compiler.graph import Convolution, Dense, Operation, Window
from firmware_gen.compiler.operators.node import Node
from firmware_gen.compiler.reader import require


def convolution(node: Node) -> Operation:
    weights = _weights(node, rank=4, channel_axis=0)
    return _convolution(node, weights, node.options("Conv2DOptions"))


def depthwise(node: Node) -> Operation:
    weights = _weights(node, rank=4, channel_axis=3)
    options = node.options("DepthwiseConv2DOptions")
    outputs = node.view(node.input()).channels * options["depthMultiplier"]
    require(
        weights.shape[0] == 1 and weights.shape[3] == outputs,
        "its weights do not match its input and depth multiplier",
    )
    return _convolution(node, weights.transpose(3, 1, 2, 0), options)


def fully_connected(node: Node) -> Operation:
    source, weights = node.input(), _weights(node, rank=2, channel_axis=0)
    options = node.options("FullyConnectedOptions")
    require(options["weightsFormat"] == 0, "its weights are shuffled")
    outputs, depth = weights.shape
    positions, left_over = divmod(source.size, depth)
    require(
        not left_over
        and node.output.shape[-1:] == (outputs,)
        and node.output.size == positions * outputs,
        "its weights do not match its input and output",
    )
    scales = node.operand(1).scales
    # With a single scale, TFLite Micro forms this product in float32.
    products = source.scales * scales if len(scales) == 1 else source.scale * scales.astype(float)
    ratios = np.broadcast_to(products.astype(float) / node.output.scale, outputs)
    requantization = node.requantization(ratios, options["fusedActivationFunction"])
    inputs = (node.view(source, (positions, 1, depth)),)
    output = node.view(node.output, (positions, 1, outputs))
    bias = _bias(node, weights)
    if positions == 1:
        return Dense(node.name, inputs, output, weights, bias, requantization)
    pointwise = weights.reshape(outputs, 1, 1, depth)
    return Convolution(node.name, inputs, output, pointwise, bias, requantization, Window((1, 1)))


def _convolution(node: Node, weights: NDArray[np.int8], options: Mapping[str, Any]) -> Convolution:
    source = node.input()
    outputs, rows, columns, depth = weights.shape
    window = node.window(options, (rows, columns), channels=outputs, fill=source.zero_point)
    groups, left_over = divmod(source.shape[3], depth)
    require(groups and not left_over and not outputs % groups, "its channels do not form groups")
    ratios = source.scale * node.operand(1).scales.astype(float) / node.output.scale
    return Convolution(
        node.name,
        (node.view(source),),
        node.view(node.output),
        weights,
        _bias(node, weights),
        node.requantization(np.broadcast_to(ratios, outputs), options["fusedActivationFunction"]),
        window,
    )


def _weights(node: Node, *, rank: int, channel_axis: int) -> NDArray[np.int8]:
    tensor, weights = node.operand(1), node.constant(1, "INT8")
    require(weights.ndim == rank, f"its weights are not {rank}-dimensional")
    per_channel = (len(tensor.scales), tensor.channel_axis) == (
        weights.shape[channel_axis],
        channel_axis,
    )
    require(len(tensor.scales) == 1 or per_channel, "its weights lack a scale for each output")
    require(((tensor.scales >= 0) & (tensor.scales < np.inf)).all(), "a weight scale is invalid")
    require(not tensor.zero_points.any(), "its weights have a zero point other than 0")
    return weights


def _bias(node: Node, weights: NDArray[np.int8]) -> Ints:
    outputs = len(weights)
    bias = node.constant(2, "INT32").ravel() if node.optional(2) else np.zeros(outputs, np.int32)
    require(len(bias) == outputs, "its bias does not match its weights")
    return wrap(bias - node.input().zero_point * weights.reshape(outputs, -1).sum(1, np.int64))
