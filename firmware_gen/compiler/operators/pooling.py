"""MAX_POOL_2D, AVERAGE_POOL_2D, MEAN and REDUCE_MAX."""

from dataclasses import replace

from firmware_gen.compiler.fixedpoint import Factor
from firmware_gen.compiler.graph import Operation, Pool, Reduce
from firmware_gen.compiler.operators.node import Node, image_shapes
from firmware_gen.compiler.reader import require

MAX_COUNT = 1 << 23  # values in one sum


def pool(node: Node) -> Operation:
    is_max = node.name == "MAX_POOL_2D"
    options, source = node.options("Pool2DOptions"), node.view(node.input())
    size = options["filterHeight"], options["filterWidth"]
    window = node.window(options, size, channels=source.channels, fill=-128 if is_max else 0)
    require(size[0] * size[1] <= MAX_COUNT, "its window is too large")
    limits = node.limits(options["fusedActivationFunction"])
    output = node.view(node.output)
    return Pool(node.name, (source,), output, "max" if is_max else "average", window, limits)


def reduce(node: Node) -> Operation:
    source, result = node.input(), node.output
    rank = len(source.shape)
    listed = node.constant(1, "INT32").ravel()
    require(((-rank <= listed) & (listed < rank)).all(), "an axis is out of range")
    axes = set((listed % rank).tolist())
    kept = [1 if axis in axes else length for axis, length in enumerate(source.shape)]
    dropped = [length for axis, length in enumerate(source.shape) if axis not in axes]
    node.expect_shape(kept if node.options("ReducerOptions")["keepDims"] else dropped)
    whole, reduced = image_shapes(source.shape, kept)
    inputs, output = (node.view(source, whole),), node.view(result, reduced)
    requantization = node.requantization(source.scale / result.scale)
    if node.name == "REDUCE_MAX":
        same = (source.scale, source.zero_point) == (result.scale, result.zero_point)
        require(same, "its input and output have different scales")
        return Reduce(node.name, inputs, output, "max", 0, requantization)

    # The division by the count goes into the multiplier, which keeps what precision it can.
    count, ratio = source.size // result.size, requantization.factor
    require(count <= MAX_COUNT, "it averages too many values")
    bits = min(count.bit_length() - 1, 31 + int(ratio.exponent[0]))
    mean = replace(
        requantization, factor=Factor((ratio.multiplier << bits) // count, ratio.exponent - bits)
    )
    return Reduce(node.name, inputs, output, "mean", -source.zero_point * count, mean)
