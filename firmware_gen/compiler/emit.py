"""Turn a plan into C."""

import hashlib
from dataclasses import dataclass

import numpy as np

from firmware_gen.compiler.graph import View
from firmware_gen.compiler.kernels.kernel import Array, Routine, ceil_div
from firmware_gen.compiler.planner import Plan
from firmware_gen.cpus import Cpu
from firmware_gen.ctext import read_c, render

HEADERS = ("arithmetic", "memory", "winograd", "softmax")


@dataclass(frozen=True)
class Rows:
    """Where a view's rows are: row y is at `base + starts[y >> shift] + (y's low bits) rows`."""

    view: View
    base: str
    starts: tuple[int, ...] = (0,)
    shift: int = 30


def emit(plan: Plan, *, cpu: Cpu, name: str, optimize: str, model: bytes) -> dict[str, str]:
    """Return the files of a compiled model."""
    routines: dict[Routine, str] = {}
    for routine in (routine for kernel in plan.kernels for routine in kernel.routines):
        routines.setdefault(routine, f"{routine.kind}{len(routines)}")
    tables: dict[tuple[int, ...], str] = {}
    layers = []
    for number, kernel in enumerate(plan.kernels):
        places = [
            _rows(plan, view) for view in (*(r.view for r in kernel.reads), kernel.operation.output)
        ]
        for rows in places:
            tables.setdefault(rows.starts, f"starts{len(tables)}")
        state = plan.arena.offsets[plan.schedule.states[number]]
        layers.append(
            {
                "L": f"layer{number}",
                "kernel": kernel,
                "op": kernel.operation,
                "sources": places[:-1],
                "target": places[-1],
                "state": int(state[0]) if len(state) else 0,
                **kernel.values,
            }
        )

    common = {
        "name": name,
        "cpu": cpu,
        "optimize": optimize,
        "digest": hashlib.sha256(model).hexdigest(),
        "plan": plan,
        "routines": routines,
        "tables": tables,
        "layers": layers,
        "steps": _steps(plan),
        "constants": [
            Array(f"constant{i}", values.ravel(), f"tensor {i} of the model")
            for i, values in sorted(plan.graph.constants.items())
        ],
    }
    bodies = [render(f"kernels/{routine.kind}.c.j2", r=routine, **common) for routine in routines]
    for layer, kernel in zip(layers, plan.kernels, strict=True):
        bodies.append(render(f"kernels/{kernel.template}.c.j2", **layer, **common))
    support = [read_c(f"kernels/{header}.h") for header in HEADERS]
    return {  # no model's name has a hyphen, so no other model's header can replace these
        f"{name}.h": render("kernels/model.h.j2", **common),
        f"{name}.c": render("kernels/model.c.j2", bodies=bodies, **common),
        f"{name}-data.h": render("kernels/data.h.j2", **common),
        f"{name}-support.h": render("kernels/support.h.j2", parts=support, **common),
    }


def _rows(plan: Plan, view: View) -> Rows:
    graph = plan.graph
    if view.buffer == graph.input_buffer:
        return Rows(view, "io->input")
    if view.buffer == graph.output_buffer:
        return Rows(view, "io->output")
    if view.buffer in graph.constants:
        return Rows(view, f"constant{view.buffer}")
    writer = [kernel.operation.output.buffer for kernel in plan.kernels].index(view.buffer)
    blocks = plan.schedule.outputs[writer]
    offsets = plan.arena.offsets[blocks]
    if len(offsets) <= 1:
        return Rows(view, "io->arena", tuple(offsets.tolist()) or (0,))
    per_block = blocks.size // view.row_bytes
    per_entry = per_block & -per_block
    starts = offsets[:, None] + np.arange(0, per_block, per_entry) * view.row_bytes
    entries = starts.ravel()[: ceil_div(view.height, per_entry)]
    return Rows(view, "io->arena", tuple(entries.tolist()), per_entry.bit_length() - 1)


def _steps(plan: Plan) -> list[tuple[int, int, int]]:
    """List each step's layer, its number within the layer, and where its scratch is."""
    schedule = plan.schedule
    steps = np.zeros((len(schedule.order), 3), np.int64)
    steps[:, 0] = schedule.order
    for scratch in schedule.scratch:
        steps[scratch.born, 1] = np.arange(len(scratch.born))
        steps[scratch.born, 2] = plan.arena.offsets[scratch]
    return [(layer, step, offset) for layer, step, offset in steps.tolist()]
