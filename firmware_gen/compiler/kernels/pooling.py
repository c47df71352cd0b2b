"""Pools and reductions."""

from collections.abc import Iterator

from firmware_gen.compiler.graph import Pool, Reduce
from firmware_gen.compiler.kernels.kernel import Kernel, Read, Target, ceil_div, rows_per_step
from firmware_gen.compiler.kernels.sliding import Region, slides


def pools(operation: Pool, target: Target) -> Iterator[Kernel]:
    rows, columns = operation.window.size
    by_words = (
        target.isa == "dsp"
        and operation.kind == "max"
        and operation.limits == (-128, 127)
        and operation.output.channels % 4 == 0
    )
    if by_words:
        per_value = (3 * rows * columns + 3) / 4
    elif operation.kind == "max":
        per_value = 4 + 4 * rows * columns
    else:
        per_value = 10 + 2.5 * rows * columns
    per_value *= target.pick(dsp=1, thumb1=1.4, c=1)
    for walk in slides(operation, operation.window, target):
        yield Kernel(
            operation,
            f"{operation.kind} pool",
            "pool",
            walk.steps,
            (walk.read,),
            walk.rows,
            walk.instructions(target) + operation.output.size * per_value,
            scratch_bytes=walk.scratch_bytes,
            code_bytes=target.pick(dsp=600, thumb1=800, c=600),
            values={"walk": walk, "by_words": by_words},
        )


def reductions(operation: Reduce, target: Target) -> Iterator[Kernel]:
    source, output = operation.inputs[0], operation.output
    across_rows = output.height < source.height
    rows = rows_per_step(source) if across_rows and output.width == 1 else 1
    region = Region(source, rows, source.width, -128 if operation.kind == "max" else 0)
    steps = ceil_div(source.height, rows)
    # In a step's rows, output `i` reads `count` bytes that are `stride` apart, from `i * spacing`.
    count = rows * source.row_bytes // output.row_bytes
    stride, spacing = (1, source.channels) if output.channels == 1 else (source.channels, 1)
    per_byte = (4 if operation.kind == "max" else 2.3) * target.pick(dsp=1, thumb1=1.6, c=1)
    per_step = output.row_bytes * (7 + count * per_byte) + (rows > 1) * region.instructions(target)
    yield Kernel(
        operation,
        f"streaming {operation.kind}",
        "reduce",
        steps,
        (Read(source, rows, rows),),
        0 if across_rows else 1,
        steps * per_step + output.size * target.pick(dsp=20, thumb1=70, c=20),
        scratch_bytes=region.size if rows > 1 else 0,
        state_bytes=4 * output.row_bytes if across_rows else 0,
        code_bytes=350,
        values={"region": region, "count": count, "stride": stride, "spacing": spacing},
    )
