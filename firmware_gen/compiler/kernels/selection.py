"""Every kernel that can run an operation."""

from collections.abc import Callable, Iterator
from typing import Any

from firmware_gen.compiler import graph
from firmware_gen.compiler.kernels import depthwise, direct, elementwise, pooling, winograd
from firmware_gen.compiler.kernels.kernel import Kernel, Target

FAMILIES: dict[type, tuple[Callable[[Any, Target], Iterator[Kernel]], ...]] = {
    graph.Binary: (elementwise.binaries,),
    graph.Concatenation: (elementwise.concatenations,),
    graph.Convolution: (direct.convolutions, depthwise.convolutions, winograd.convolutions),
    graph.Dense: (direct.dense_layers,),
    graph.Lookup: (elementwise.lookups,),
    graph.Pad: (elementwise.pads,),
    graph.Pool: (pooling.pools,),
    graph.Reduce: (pooling.reductions,),
    graph.Softmax: (elementwise.softmaxes,),
}


def candidates(operation: graph.Operation, target: Target) -> list[Kernel]:
    """List the kernels for `operation`, the fastest first."""
    kernels = [k for family in FAMILIES[type(operation)] for k in family(operation, target)]
    return sorted(kernels, key=lambda kernel: kernel.cost)
