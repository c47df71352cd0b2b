"""Rewrites of the graph. None changes an output byte."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from firmware_gen.compiler.fixedpoint import BYTES, Factor
from firmware_gen.compiler.graph import (
    Binary,
    Convolution,
    Dense,
    Graph,
    Lookup,
    Operation,
    Pad,
    Pair,
    Pool,
    Reduce,
    Requantization,
    View,
    Weighted,
    Window,
)
from firmware_gen.compiler.requantization import is_monotonic, without_constant_channels

MAX_FUSED_POOL = 16  # sums behind one output

# Given an operation and its only reader, a rule returns what replaces both, or None.
Rule = Callable[[Operation, Operation], tuple[Operation, ...] | None]


def optimize(graph: Graph) -> Graph:
    """Run every pass."""
    operations = [_simplified(operation) for operation in graph.operations]
    for rule in (_fold_padding, _merge_lookups, _pool_before_lookup, _fuse_pool):
        operations = _rewritten(operations, rule)
    return replace(graph, operations=_in_written_rows([_upright(op) for op in operations]))


def _simplified(operation: Operation) -> Operation:
    """Turn windows that cover their whole input into operations that can stream it."""
    source, output = operation.inputs[0], operation.output
    if isinstance(operation, Weighted):
        operation = without_constant_channels(operation)
    whole = (source.height, source.width), (0, 0), (1, 1)
    if not isinstance(operation, Pool | Convolution) or output.size != output.channels:
        return operation
    if (operation.window.size, operation.window.before, operation.window.dilation) != whole:
        return operation
    if isinstance(operation, Pool):
        clip = Requantization(Factor.of(1.0), 0, operation.limits)
        return Reduce(operation.name, (source,), output, operation.kind, 0, clip)
    if operation.groups > 1:
        return operation
    weights = operation.weights.reshape(output.channels, -1)
    return Dense(
        operation.name, (source,), output, weights, operation.bias, operation.requantization
    )


def _rewritten(operations: list[Operation], rule: Rule) -> list[Operation]:
    readers = Counter(view.buffer for operation in operations for view in operation.inputs)
    result: list[Operation] = []
    for second in operations:
        buffer = second.inputs[0].buffer
        first = next((op for op in reversed(result) if op.output.buffer == buffer), None)
        if first and readers[buffer] == 1 and (replacement := rule(first, second)):
            result.remove(first)
            result += replacement
        else:
            result.append(second)
    return result


def _fold_padding(first: Operation, second: Operation) -> tuple[Operation, ...] | None:
    if not (isinstance(first, Pad) and isinstance(second, Convolution)):
        return None
    window, (top, left, _) = second.window, first.before
    if (
        first.output != second.inputs[0]
        or first.output.channels != first.inputs[0].channels
        or first.fill != window.fill
    ):
        return None
    window = replace(window, before=(window.before[0] + top, window.before[1] + left))
    return (replace(second, name=f"PAD+{second.name}", inputs=first.inputs, window=window),)


def _merge_lookups(first: Operation, second: Operation) -> tuple[Operation, ...] | None:
    if not (isinstance(first, Lookup) and isinstance(second, Lookup)):
        return None
    output = replace(first.output, buffer=second.output.buffer)
    table = second.table[first.table & 0xFF]
    return (Lookup(f"{first.name}+{second.name}", first.inputs, output, table),)


def _pool_before_lookup(first: Operation, second: Operation) -> tuple[Operation, ...] | None:
    """A maximum commutes with a rising function, which then has fewer values to map."""
    if not (isinstance(first, Lookup) and isinstance(second, Pool) and second.kind == "max"):
        return None
    if (np.diff(first.table[np.argsort(BYTES)]) < 0).any():
        return None
    between = replace(second.output, buffer=first.output.buffer)
    source = replace(second.inputs[0], buffer=first.inputs[0].buffer)
    return (
        replace(second, inputs=(source,), output=between, limits=(-128, 127)),
        Lookup(first.name, (between,), second.output, np.clip(first.table, *second.limits)),
    )


def _fuse_pool(first: Operation, second: Operation) -> tuple[Operation, ...] | None:
    """Take a block's maximum among the sums, so that one value is requantized instead of all."""
    if not (isinstance(first, Convolution) and isinstance(second, Pool) and second.kind == "max"):
        return None
    size, pooled, sums = second.window.size, second.output, first.output
    rows, columns = second.window.extent(pooled.height, pooled.width)
    if (
        first.pool != (1, 1)
        or first.weights.shape[3] == 1 < first.groups
        or not is_monotonic(first)
        or second.inputs[0].shape != sums.shape
        or size != second.window.stride
        or size[0] * size[1] not in range(2, MAX_FUSED_POOL + 1)
        or rows > sums.height
        or columns > sums.width
    ):
        return None
    low, high = np.clip(first.requantization.limits, *second.limits).tolist()
    requantization = replace(first.requantization, limits=(low, high))
    name = f"{first.name}+{second.name}"
    return (replace(first, name=name, output=pooled, pool=size, requantization=requantization),)


def _upright(operation: Operation) -> Operation:
    """See a single row as a column, which has the same bytes, so that it streams too."""
    views = (*operation.inputs, operation.output)
    if any(view.height > 1 for view in views):
        return operation
    turned = [View(view.buffer, view.width, 1, view.channels) for view in views]
    operation = replace(operation, inputs=tuple(turned[:-1]), output=turned[-1])
    if isinstance(operation, Convolution):
        weights, pool = operation.weights.transpose(0, 2, 1, 3), _swapped(operation.pool)
        return replace(operation, weights=weights, pool=pool, window=_turned(operation.window))
    if isinstance(operation, Pool):
        return replace(operation, window=_turned(operation.window))
    if isinstance(operation, Pad):
        return replace(operation, before=(operation.before[1], 0, operation.before[2]))
    return operation


def _swapped(pair: Pair) -> Pair:
    return pair[1], pair[0]


def _turned(window: Window) -> Window:
    pairs = window.size, window.stride, window.dilation, window.before
    size, stride, dilation, before = map(_swapped, pairs)
    return Window(size, stride, dilation, before, window.fill)


def _in_written_rows(operations: list[Operation]) -> tuple[Operation, ...]:
    """Let operations that ignore their input's shape read it in the rows that it is written in."""
    written: dict[int, View] = {}
    result = []
    for operation in operations:
        view = written.get(operation.inputs[0].buffer)
        sizes = {source.size for source in operation.inputs}
        if view and isinstance(operation, Dense):
            operation = replace(operation, inputs=(view,))
        elif view and isinstance(operation, Lookup | Binary) and sizes == {operation.output.size}:
            inputs = tuple(replace(view, buffer=source.buffer) for source in operation.inputs)
            output = replace(view, buffer=operation.output.buffer)
            operation = replace(operation, inputs=inputs, output=output)
        written[operation.output.buffer] = operation.output
        result.append(operation)
    return tuple(result)
