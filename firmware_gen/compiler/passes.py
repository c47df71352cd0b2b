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
    Transpose,
    View,
    Weighted,
    Window,
)
from firmware_gen.compiler.reader import MAX_TENSORS
from firmware_gen.compiler.requantization import is_monotonic, without_constant_channels

MAX_FUSED_POOL = 16  # sums behind one output
MAX_SHALLOW_SUM = 64  # longer ones gain more from Winograd, whose tiles must hold whole pools

# Given an operation and its only reader, a rule returns what replaces both, or None.
Rule = Callable[[Operation, Operation], tuple[Operation, ...] | None]


def optimize(graph: Graph) -> Graph:
    """Run every pass."""
    operations = [_simplified(operation) for operation in graph.operations]
    for rule in (_fold_padding, _merge_lookups, _pool_before_lookup, _fuse_pool):
        operations = _rewritten(operations, rule)
    return replace(graph, operations=_in_written_rows([_upright(op) for op in operations]))


def transposed(graph: Graph) -> Graph | None:
    """Return a graph that runs a wide input column by column, or None if a reshape forbids it."""
    views = [view for operation in graph.operations for view in operation.inputs]
    source = next((view for view in views if view.buffer == graph.input_buffer), None)
    if not source or not 1 < source.height < source.width:
        return None
    written = {source.buffer: source} | {op.output.buffer: op.output for op in graph.operations}
    # The other readers of a buffer, and the model's caller, need its bytes to stay in order.
    for view in views:
        writer = written.get(view.buffer)
        if view != writer and not (_is_line(view) and _is_line(writer or view)):
            return None
    if not _is_line(graph.operations[-1].output):
        return None
    copy = replace(source, buffer=MAX_TENSORS)  # a number that no tensor has
    operations: list[Operation] = [Transpose("TRANSPOSE", (source,), _turned_view(copy))]
    for operation in graph.operations:
        inputs = tuple(copy if view == source else view for view in operation.inputs)
        operations.append(_upright(_turned(replace(operation, inputs=inputs))))
    return replace(graph, operations=_in_written_rows(operations))


def _is_line(view: View) -> bool:
    return 1 in (view.height, view.width)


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
        or (first.weights[0].size > MAX_SHALLOW_SUM and (4 % size[0] or 4 % size[1]))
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
    return operation if any(view.height > 1 for view in views) else _turned(operation)


def _turned(operation: Operation) -> Operation:
    """Return the same operation on tensors whose rows and columns are swapped."""
    source, inputs = operation.inputs[0], tuple(map(_turned_view, operation.inputs))
    operation = replace(operation, inputs=inputs, output=_turned_view(operation.output))
    if isinstance(operation, Convolution):
        weights, window = operation.weights.swapaxes(1, 2), _turned_window(operation.window)
        return replace(operation, weights=weights, pool=_swapped(operation.pool), window=window)
    if isinstance(operation, Dense):
        weights = operation.weights.reshape(-1, *source.shape).swapaxes(1, 2)
        return replace(operation, weights=weights.reshape(operation.weights.shape))
    if isinstance(operation, Pool):
        return replace(operation, window=_turned_window(operation.window))
    if isinstance(operation, Pad):
        top, left, front = operation.before
        return replace(operation, before=(left, top, front))
    return operation


def _turned_view(view: View) -> View:
    return replace(view, height=view.width, width=view.height)


def _swapped(pair: Pair) -> Pair:
    return pair[1], pair[0]


def _turned_window(window: Window) -> Window:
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
