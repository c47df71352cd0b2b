"""Kernels that make each output row from one row of each input."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from firmware_gen.compiler.fixedpoint import BYTES
from firmware_gen.compiler.graph import (
    ADD_BITS,
    Binary,
    Concatenation,
    Lookup,
    Operation,
    Pad,
    Softmax,
    Transpose,
)
from firmware_gen.compiler.kernels.kernel import (
    Array,
    Kernel,
    Read,
    Target,
    ceil_div,
    rows_per_step,
)
from firmware_gen.compiler.kernels.scaling import requantize_instructions
from firmware_gen.compiler.requantization import scaling_for


@dataclass(frozen=True)
class LinearSum:
    """An ADD as `(first * a + second * b + constant) >> shift`, before clipping."""

    first: int
    second: int
    constant: int
    shift: int


def lookups(operation: Lookup, target: Target) -> Iterator[Kernel]:
    table = Array("table", operation.table.astype(np.int8), "the output for each input byte")
    yield _by_rows(operation, "lookup", target.pick(dsp=3.6, thumb1=4, c=3.6), arrays=(table,))


def binaries(operation: Binary, target: Target) -> Iterator[Kernel]:
    linear, scaling = linear_sum(operation), None
    if linear:
        name, per_value = "linear add", target.pick(dsp=7.0, thumb1=15, c=7)
    elif operation.addends:
        name, per_value = "add", target.pick(dsp=32, thumb1=120, c=36)
    else:
        scaling = scaling_for(operation.requantization, np.array(255 * 255))
        name, per_value = "multiply", 6 + requantize_instructions(scaling, target.isa)
    values = {"linear": linear, "scaling": scaling, "add_bits": ADD_BITS}
    yield _by_rows(operation, "binary", per_value, name=name, values=values)


def concatenations(operation: Concatenation, target: Target) -> Iterator[Kernel]:
    per_value = 25 * len(operation.inputs) / operation.output.channels + 0.3
    yield _by_rows(operation, "concatenate", per_value)


def pads(operation: Pad, target: Target) -> Iterator[Kernel]:
    yield _by_rows(operation, "pad", 25 / operation.output.channels + 1, top=operation.before[0])


def softmaxes(operation: Softmax, target: Target) -> Iterator[Kernel]:
    values = operation.exponentials.astype(np.int32)
    table = Array("exponentials", values, "Q0.31, by the gap to the greatest score")
    per_value = (30 + 120 / operation.output.channels) * target.pick(dsp=1, thumb1=3, c=1)
    yield _by_rows(operation, "softmax", per_value, arrays=(table,))


def transposes(operation: Transpose, target: Target) -> Iterator[Kernel]:
    yield _by_rows(operation, "transpose", 5)


def linear_sum(operation: Binary) -> LinearSum | None:
    """Look for a linear form that equals an ADD, with its roundings, on every pair of bytes."""
    if operation.addends is None:
        return None
    rule = operation.requantization
    a, b = BYTES[:, None], BYTES[None, :]
    exact = operation.apply(a, b) - rule.zero_point
    slopes = [
        float((f.multiplier * 2.0 ** (f.exponent - 31) * rule.factor.multiplier)[0])
        * 2.0 ** float(rule.factor.exponent[0] - 31 + ADD_BITS)
        for f in operation.addends
    ]
    shift = min(int(31 - np.log2(256 * sum(slopes) + 130)), 24)
    if shift < 8:
        return None
    # Where the output is clipped, any value past the limit will do.
    low, high = (limit - rule.zero_point for limit in rule.limits)
    floor = np.where(exact > low, exact << shift, -(2**40))
    ceiling = np.where(exact < high, (exact + 1 << shift) - 1, 2**40)
    for nudges in itertools.product((0, 1, -1), repeat=2):
        first, second = (round(s * 2**shift) + n for s, n in zip(slopes, nudges, strict=True))
        sums = first * a + second * b
        least, most = int((floor - sums).max()), int((ceiling - sums).min())
        constant = min(max(0, least), most) + (rule.zero_point << shift)
        if least <= most and 128 * (abs(first) + abs(second)) + abs(constant) < 2**31:
            return LinearSum(first, second, constant, shift)
    return None


def _by_rows(
    operation: Operation,
    template: str,
    per_value: float,
    *,
    name: str = "",
    arrays: tuple[Array, ...] = (),
    top: int = 0,
    values: Mapping[str, object] | None = None,
) -> Kernel:
    output = operation.output
    rows = rows_per_step(output)
    broadcasts = isinstance(operation, Binary)
    reads = tuple(
        Read(view, 1, 0) if broadcasts and view.height == 1 else Read(view, rows, rows, -top)
        for view in operation.inputs
    )
    return Kernel(
        operation,
        name or template,
        template,
        ceil_div(output.height, rows),
        reads,
        rows,
        output.size * per_value + 16 * output.height,
        code_bytes=250 * len(reads) + 500 * (template == "softmax"),
        arrays=arrays,
        values=values or {},
    )
