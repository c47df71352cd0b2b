"""Sixteen float32 values as one Numba value, so that kernels state their own vectorisation.

LLVM maps the type onto whatever vector registers the machine has. No operation is reordered or
fused, so every machine computes the same bits. Arrays are addressed in whole vectors, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import DTypeLike, NDArray

LANES = 16
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_lanes = _LanesType()


def vectors(*shape: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Return zeros of shape `(*shape, LANES)`, with each vector on a cache line of its own."""
    size = int(np.prod(shape)) * LANES
    room = np.zeros(size + LANES, dtype)
    skip = -room.ctypes.data % 64 // room.itemsize
    return room[skip : skip + size].reshape(*shape, LANES)


def _instruction(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make `emit(builder, *values)` a Numba function. Arrays arrive as pointers to vectors."""

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = []
            for position, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], position)
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    vector = _FLOATS if kind.dtype == types.float32 else _INTEGERS
                    value = builder.bitcast(data, vector.as_pointer())
                elif kind == types.float32:
                    value = _broadcast(builder, value)
                values.append(value)
            value = emit(builder, *values)
            return context.get_dummy_value() if result == types.none else value

        def declare(_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(declare)

    return define


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTEGERS, None))


@_instruction(_lanes)
def load(builder: Any, array: Any, index: Any) -> Any:
    """Return vector number `index` of a contiguous float32 array."""
    return builder.load(builder.gep(array, [index]), align=4)


@_instruction(types.none)
def store(builder: Any, array: Any, index: Any, value: Any) -> None:
    """Set vector number `index` of a contiguous float32 array."""
    builder.store(value, builder.gep(array, [index]), align=4)


@_instruction(types.none)
def store_cells(builder: Any, array: Any, index: Any, row: Any, column: Any, width: Any) -> None:
    """Set vector number `index` of a uint32 array to `int(row) * width + int(column)`."""
    row, column, width = (builder.fptosi(value, _INTEGERS) for value in (row, column, width))
    builder.store(builder.add(builder.mul(row, width), column), builder.gep(array, [index]), 4)


@_instruction(_lanes)
def clamp(builder: Any, value: Any, low: Any, high: Any) -> Any:
    """Return `value` limited to `[low, high]`. A NaN becomes `low`."""
    value = builder.select(builder.fcmp_ordered(">", value, low), value, low)
    return builder.select(builder.fcmp_ordered("<", value, high), value, high)


def _define_operator(function: Any, name: str) -> None:
    """Give vectors an arithmetic operator. The other operand may be a float32."""
    apply = _instruction(_lanes)(lambda builder, a, b: getattr(builder, name)(a, b))

    @overload(function)
    def _(a, b):  # type: ignore[no-untyped-def]  # Numba compares it with the lambda's signature
        if _lanes in (a, b) and {a, b} <= {_lanes, types.float32}:
            return lambda a, b: apply(a, b)
        return None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
