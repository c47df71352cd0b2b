"""Compile an int8 .tflite model to C."""

from dataclasses import dataclass
from typing import get_args

from firmware_gen.compiler import planner
from firmware_gen.compiler.emit import emit
from firmware_gen.compiler.graph import Port, Weighted
from firmware_gen.compiler.kernels.kernel import Kernel, Optimize, Target
from firmware_gen.compiler.lowering import lower
from firmware_gen.compiler.passes import optimize as optimize_graph
from firmware_gen.compiler.planner import DoesNotFit
from firmware_gen.compiler.reader import ModelError, read_model
from firmware_gen.cpus import find_cpu
from firmware_gen.ctext import check_prefix
from firmware_gen.errors import EdgeascError

__all__ = ["CompiledModel", "DoesNotFit", "Layer", "ModelError", "compile_model"]


@dataclass(frozen=True)
class Layer:
    """One row of the per-layer table. `ram_bytes` is what a step of the layer needs at once."""

    name: str
    kernel: str
    macs: int
    instructions: int
    flash_bytes: int
    ram_bytes: int


@dataclass(frozen=True)
class CompiledModel:
    """C sources by file name. The arena's size is exact; stack and flash are upper estimates."""

    files: dict[str, str]
    input: Port
    output: Port
    arena_bytes: int
    stack_bytes: int
    flash_bytes: int
    layer_by_layer_bytes: int  # the activations that a runtime without fusion holds at once
    layers: tuple[Layer, ...]

    @property
    def instructions(self) -> int:
        """Predicted for one inference."""
        return sum(layer.instructions for layer in self.layers)

    @property
    def macs(self) -> int:
        return sum(layer.macs for layer in self.layers)


def compile_model(
    model: bytes,
    *,
    cpu: str,
    optimize: Optimize = "speed",
    name: str = "model",
    ram_bytes: int | None = None,
    flash_bytes: int | None = None,
) -> CompiledModel:
    """Compile the content of a .tflite file to C whose output equals TFLite Micro's.

    The result is the fastest plan found within `ram_bytes` (arena and stack) and `flash_bytes`.
    Without `ram_bytes`, the aim is half of what a layer-by-layer runtime needs. With
    `optimize="size"`, weights stay one byte each.

    Raises `ModelError` for a damaged or unsupported model, and `DoesNotFit`.
    """
    core, name = find_cpu(cpu), check_prefix(name)
    if optimize not in get_args(Optimize):
        raise EdgeascError(f"`optimize` must be 'speed' or 'size', not {optimize!r}.")
    original = lower(read_model(model))
    graph, unfused = optimize_graph(original), planner.layer_by_layer_bytes(original)
    plan = planner.plan(
        graph,
        Target(core.isa, optimize, graph.input_buffer),
        ram_wish=max(unfused // 2, planner.MIN_DEFAULT_RAM),
        ram_bytes=ram_bytes,
        flash_bytes=flash_bytes,
    )
    return CompiledModel(
        emit(plan, cpu=core, name=name, optimize=optimize, model=model),
        graph.input,
        graph.output,
        plan.arena_bytes,
        plan.stack_bytes,
        plan.flash_bytes,
        unfused,
        tuple(map(_layer, plan.kernels)),
    )


def _layer(kernel: Kernel) -> Layer:
    operation = kernel.operation
    macs = operation.macs if isinstance(operation, Weighted) else 0
    return Layer(
        operation.name, kernel.name, macs, kernel.instructions, kernel.flash_bytes, kernel.ram_bytes
    )
