"""Every kernel that can run an operation."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from firmware_gen.compiler import graph
from firmware_gen.compiler.kernels import (
    depthwise,
    direct,
    elementwise,
    in_place,
    pooling,
    stencil,
    winograd,
)
from firmware_gen.compiler.kernels.kernel import Kernel, Target

FAMILIES: dict[type, tuple[Callable[[Any, Target], Iterator[Kernel]], ...]] = {
    graph.Binary: (elementwise.binaries,),
    graph.Concatenation: (elementwise.concatenations,),
    graph.Convolution: tuple(
        kind.convolutions for kind in (direct, depthwise, stencil, winograd, in_place)
    ),
    graph.Dense: (direct.dense_layers,),
    graph.Lookup: (elementwise.lookups,),
    graph.Pad: (elementwise.pads,),
    graph.Pool: (pooling.pools,),
    graph.Reduce: (pooling.reductions,),
    graph.Softmax: (elementwise.softmaxes,),
    graph.Transpose: (elementwise.transposes,),
}


def candidates(operation: graph.Operation, target: Target) -> list[Kernel]:
    """List the kernels for `operation`, the cheapest first. Speed may use those of size."""
    targets = dict.fromkeys((target, replace(target, optimize="size")))
    families = FAMILIES[type(operation)]
    kernels = [kernel for t in targets for family in families for kernel in family(operation, t)]
    return sorted(kernels, key=lambda kernel: kernel.cost)
