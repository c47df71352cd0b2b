"""From the file's operators to the compiler's graph."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.fixedpoint import BYTES
from firmware_gen.compiler.graph import Graph, Lookup, Operation, Port, View
from firmware_gen.compiler.operators import elementwise, layout, pooling, shapes, weighted
from firmware_gen.compiler.operators.node import Node, check_int8
from firmware_gen.compiler.reader import Model, ModelError, Operator, Tensor, require

LOWERINGS: dict[str, Callable[[Node], Operation]] = {
    "ADD": elementwise.binary,
    "AVERAGE_POOL_2D": pooling.pool,
    "CONCATENATION": layout.concatenation,
    "CONV_2D": weighted.convolution,
    "DEPTHWISE_CONV_2D": weighted.depthwise,
    "FULLY_CONNECTED": weighted.fully_connected,
    "LEAKY_RELU": elementwise.leaky_relu,
    "LOGISTIC": elementwise.logistic,
    "MAX_POOL_2D": pooling.pool,
    "MEAN": pooling.reduce,
    "MUL": elementwise.binary,
    "PAD": layout.pad,
    "QUANTIZE": elementwise.rescale,
    "REDUCE_MAX": pooling.reduce,
    "RELU": elementwise.relu,
    "RELU6": elementwise.relu6,
    "SOFTMAX": elementwise.softmax,
}
FOLDINGS: dict[str, Callable[[Node], NDArray[Any]]] = {
    "CONCATENATION": shapes.concatenation,
    "GATHER": shapes.gather,
    "PACK": shapes.pack,
    "REDUCE_PROD": shapes.product,
    "SHAPE": shapes.shape,
    "STRIDED_SLICE": shapes.strided_slice,
}
RESHAPES = ("EXPAND_DIMS", "RESHAPE", "SQUEEZE")
HINTS = {  # for operators that the converter adds, and a user never wrote
    "SPACE_TO_BATCH_ND": "Dilated layers avoid SPACE_TO_BATCH_ND when converted with a batch of 1.",
    "WHILE": "WHILE is a loop, as in an LSTM or a GRU. Convolutions over time can replace those.",
}


def lower(model: Model) -> Graph:
    """Check `model` and return its graph, or refuse it with the reason."""
    _check_support(model)
    (source,), (result,) = model.inputs, model.outputs
    ports = _port(source), _port(result)
    require(source.data is None, "The model's input is a constant.")
    buffers = {source.index: source.index}
    integers: dict[int, NDArray[Any]] = {}
    resized: dict[int, Tensor] = {}
    operations = []
    for number, operator in enumerate(model.operators):
        try:
            require(len(operator.outputs) == 1, "it does not have one output")
            written = operator.outputs[0]
            fresh = written.index not in buffers and written.index not in integers
            require(fresh and written.data is None, f"tensor {written.index} is written twice")
            node = Node(_with_tensors(operator, resized), buffers, integers)
            if shape := shapes.true_output_shape(node, resized):
                require(written is not result, "the file leaves the output's shape open")
                resized[written.index] = replace(written, shape=shape)
                node = Node(_with_tensors(operator, resized), buffers, integers)
            if _is_folded(operator):
                integers[written.index] = FOLDINGS[operator.name](node)
            elif operator.name in RESHAPES:
                layout.check_reshape(node)
                buffers[written.index] = buffers.get(node.input().index, node.input().index)
            else:
                with np.errstate(all="ignore"):  # the range checks catch what overflows
                    operations.append(LOWERINGS[operator.name](node))
                buffers[written.index] = written.index
        except ModelError as error:
            raise ModelError(
                f"Operator {number} ({operator.name}) cannot be compiled: {error}."
            ) from None

    require(result.index in buffers, "No operator writes the model's output.")
    final = buffers[result.index]
    if all(operation.output.buffer != final for operation in operations):
        views = View(final, 1, 1, result.size), View(-1, 1, 1, result.size)
        operations.append(Lookup("COPY", views[:1], views[1], BYTES))
        final = -1
    needed = _needed(operations, final)
    read = {view.buffer for operation in needed for view in operation.inputs}
    constants = {
        tensor.index: tensor.data
        for operator in model.operators
        for tensor in operator.inputs
        if tensor and tensor.data is not None and tensor.index in read
    }
    return Graph(*ports, source.index, needed, constants)


def _with_tensors(operator: Operator, tensors: Mapping[int, Tensor]) -> Operator:
    inputs = tuple(tensor and tensors.get(tensor.index, tensor) for tensor in operator.inputs)
    outputs = tuple(tensors.get(tensor.index, tensor) for tensor in operator.outputs)
    return replace(operator, inputs=inputs, outputs=outputs)


def _is_folded(operator: Operator) -> bool:
    return operator.name in FOLDINGS and {tensor.kind for tensor in operator.outputs} == {"INT32"}


def _check_support(model: Model) -> None:
    unsupported, not_int8 = set(), set()
    for operator in model.operators:
        kinds = {tensor.kind for tensor in (*operator.inputs, *operator.outputs) if tensor}
        if operator.name not in (*LOWERINGS, *RESHAPES) and not _is_folded(operator):
            unsupported.add(operator.name)
        elif others := kinds - {"INT8", "INT32", "INT64"}:
            not_int8.add(f"{operator.name} ({min(others).lower()})")
    problems = []
    if unsupported:
        problems.append(
            f"The model uses unsupported operators: {', '.join(sorted(unsupported))}. "
            f"The supported ones are {', '.join(sorted([*LOWERINGS, *RESHAPES]))}."
        )
    problems += [hint for name, hint in HINTS.items() if name in unsupported]
    if not_int8:
        problems.append(
            f"These operators are not int8: {', '.join(sorted(not_int8))}. "
            "Convert with full integer quantization, and with an int8 input and output."
        )
    require(not problems, " ".join(problems))
    require(
        len(model.inputs) == len(model.outputs) == 1,
        f"The model has {len(model.inputs)} inputs and {len(model.outputs)} outputs. "
        "It needs one of each.",
    )


def _port(tensor: Tensor) -> Port:
    try:
        return Port(check_int8(tensor).shape, tensor.scale, tensor.zero_point)
    except ModelError as error:
        raise ModelError(f"The model's input and output must be int8, but {error}.") from None


def _needed(operations: list[Operation], final: int) -> tuple[Operation, ...]:
    """Drop the operations that the output does not depend on."""
    needed, kept = {final}, []
    for operation in reversed(operations):
        if operation.output.buffer in needed:
            kept.append(operation)
            needed |= {view.buffer for view in operation.inputs}
    return tuple(reversed(kept))
