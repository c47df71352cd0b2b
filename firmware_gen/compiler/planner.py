"""Choose a kernel for each operation: the fastest set that keeps within RAM and flash."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from firmware_gen.compiler.graph import Binary, Graph, Lookup
from firmware_gen.compiler.kernels.kernel import Kernel, Target, ceil_div
from firmware_gen.compiler.kernels.selection import candidates
from firmware_gen.compiler.memory import Arena, allocate
from firmware_gen.compiler.passes import transposed
from firmware_gen.compiler.reader import require
from firmware_gen.compiler.schedule import Schedule, Scheduler
from firmware_gen.errors import EdgeascError

MAX_STEPS = 50_000  # of all layers together
SHARED_CODE_BYTES = 1400  # copying, dispatch, and the compiler's own support routines
MIN_DEFAULT_RAM = 8000
BATCH_WORK = 20_000  # layers times steps, for each further change that one trial makes

Options = list[list[Kernel]]  # for each layer, the cheapest first


class DoesNotFit(EdgeascError):  # noqa: N818
    """No plan keeps within the limits. The attributes are what the closest one needs."""

    def __init__(self, message: str, ram_bytes: int, flash_bytes: int) -> None:
        super().__init__(message)
        self.ram_bytes = ram_bytes
        self.flash_bytes = flash_bytes


@dataclass(frozen=True, eq=False)
class Plan:
    """Kernels, and when and where they run."""

    graph: Graph
    kernels: tuple[Kernel, ...]
    barriers: frozenset[int] = frozenset()

    @cached_property
    def schedule(self) -> Schedule:
        return Scheduler(self.kernels).schedule(self.barriers)

    @cached_property
    def arena(self) -> Arena:
        return allocate(self.schedule)

    @property
    def arena_bytes(self) -> int:
        """In whole double words, and never zero, so that C can declare it."""
        return 8 * max(ceil_div(self.arena.size, 8), 1)

    @property
    def stack_bytes(self) -> int:
        return max(kernel.stack_bytes for kernel in self.kernels)

    @property
    def ram_bytes(self) -> int:
        return self.arena_bytes + self.stack_bytes

    @property
    def least_ram_bytes(self) -> int:
        """A bound on `ram_bytes` that needs no allocation, and is usually met."""
        return self.schedule.peak_bytes + self.stack_bytes

    @cached_property
    def flash_bytes(self) -> int:
        constants = sum(values.size for values in self.graph.constants.values())
        # A reader that sees a buffer in other rows than its writer's may need an entry for each.
        written = {
            kernel.operation.output.buffer: kernel.operation.output for kernel in self.kernels
        }
        views = {read.view for kernel in self.kernels for read in kernel.reads}
        tables = sum(4 * v.height for v in views if written.get(v.buffer, v).height != v.height)
        routines = [routine for kernel in self.kernels for routine in kernel.routines]
        repeated = sum(r.code_bytes for r in routines) - sum(r.code_bytes for r in set(routines))
        layers = sum(kernel.flash_bytes for kernel in self.kernels) - repeated
        return layers + constants + tables + SHARED_CODE_BYTES

    @property
    def cost(self) -> int:
        return sum(kernel.cost for kernel in self.kernels)

    @property
    def batch(self) -> int:
        """How many kernels to change in one trial, so that a deep model takes no more trials."""
        return 1 + len(self.kernels) * sum(kernel.steps for kernel in self.kernels) // BATCH_WORK

    def using(self, changes: Mapping[int, Kernel]) -> "Plan":
        kernels = tuple(changes.get(layer, kernel) for layer, kernel in enumerate(self.kernels))
        return Plan(self.graph, kernels, self.barriers)

    def with_best_barriers(self) -> "Plan":
        return Plan(self.graph, self.kernels, Scheduler(self.kernels).best_barriers())


def layer_by_layer_bytes(graph: Graph) -> int:
    """Return the most activation bytes that are live at once when each layer runs whole.

    The model's input is the caller's, and an elementwise layer may overwrite what only it reads.
    """
    sizes: dict[int, int] = {}
    last_read = {v.buffer: i for i, op in enumerate(graph.operations) for v in op.inputs}
    peak = 0
    for i, operation in enumerate(graph.operations):
        spent = [sizes.pop(buffer) for buffer in list(sizes) if last_read.get(buffer, i) <= i]
        sizes[operation.output.buffer] = operation.output.size
        overwritten = max(spent, default=0) * isinstance(operation, Lookup | Binary)
        peak = max(peak, sum(sizes.values()) + sum(spent) - overwritten)
    return peak


def plan(
    graph: Graph, target: Target, *, ram_wish: int, ram_bytes: int | None, flash_bytes: int | None
) -> Plan:
    """Plan within the limits or refuse. Without a limit on RAM, aim for `ram_wish`."""
    flash = math.inf if flash_bytes is None else flash_bytes
    aim, ram, slack = (ram_wish, math.inf, 1.05) if ram_bytes is None else (ram_bytes, ram_bytes, 1)
    plans = [
        _fitted(one, options, aim, flash, slack)
        for one in (graph, transposed(graph))
        if one and (options := _options(one, target))
    ]
    require(plans, f"The model's layers have over {MAX_STEPS:,} rows.")
    best = min(plans, key=lambda p: (max(p.flash_bytes, flash), max(p.ram_bytes, aim), p.cost))
    if best.ram_bytes > ram or best.flash_bytes > flash:
        needs = [("RAM", best.ram_bytes, ram), ("flash", best.flash_bytes, flash)]
        short = [
            f"{n:,} bytes of {what} ({limit:,} available)" for what, n, limit in needs if n > limit
        ]
        message = f"The model does not fit: at its smallest it needs {' and '.join(short)}."
        raise DoesNotFit(message, best.ram_bytes, best.flash_bytes)
    return best


def _options(graph: Graph, target: Target) -> Options | None:
    """List kernels of which any choice keeps within `MAX_STEPS`, or return None."""
    options = [candidates(operation, target) for operation in graph.operations]
    steps = [sorted({kernel.steps for kernel in kernels}) for kernels in options]
    while sum(counts[-1] for counts in steps) > MAX_STEPS:
        counts = max(steps, key=lambda counts: counts[-1] - counts[0])
        if len(counts) == 1:
            return None
        counts.pop()
    return [
        [kernel for kernel in kernels if kernel.steps in counts]
        for kernels, counts in zip(options, steps, strict=True)
    ]


def _fitted(graph: Graph, options: Options, ram: float, flash: float, slack: float) -> Plan:
    """Return the fastest plan within the limits, or else the smallest."""
    fastest = Plan(graph, tuple(kernels[0] for kernels in options)).with_best_barriers()
    small = _shrunk(fastest, options, ram, flash)
    if small.flash_bytes > flash:
        return small
    # A wish that cannot be met is no reason to give up speed for a last few bytes.
    ram = ram if small.ram_bytes <= ram else round(slack * small.ram_bytes)
    return _sped_up(small, options, ram, flash)


def _shrunk(current: Plan, options: Options, ram: float, flash: float) -> Plan:
    """Give up speed where it buys the most, until the plan fits or nothing is left to give."""
    left = [list(kernels) for kernels in options]
    everywhere = range(len(options))
    while True:
        if current.flash_bytes > flash:
            moves = _cheapest_savings(current, left, everywhere, lambda kernel: kernel.flash_bytes)
        elif current.least_ram_bytes > ram or current.ram_bytes > ram:
            busiest = np.argsort(-current.schedule.layer_peaks, kind="stable")[: current.batch]
            moves = _cheapest_savings(current, left, busiest.tolist(), _ram_of)
            moves = moves or _cheapest_savings(current, left, everywhere, _ram_of)
        else:
            return current
        if not moves:
            return min(current, current.with_best_barriers(), key=lambda p: p.ram_bytes)
        for layer in moves:
            left[layer].remove(current.kernels[layer])
        current = current.using(moves)


def _ram_of(kernel: Kernel) -> int:
    return kernel.ram_bytes


def _cheapest_savings(
    current: Plan, left: Options, layers: Sequence[int], size: Callable[[Kernel], int]
) -> dict[int, Kernel]:
    """Return the batch of changes that add the least cost for each byte that they save."""
    prices = {
        (layer, kernel): (kernel.cost - now.cost) / (size(now) - size(kernel))
        for layer in layers
        for now in [current.kernels[layer]]
        for kernel in left[layer]
        if size(kernel) < size(now)
    }
    return _first_batch(sorted(prices, key=prices.__getitem__), current.batch)


def _first_batch(moves: Iterable[tuple[int, Kernel]], count: int) -> dict[int, Kernel]:
    """Take the first move of each of the first `count` layers."""
    batch: dict[int, Kernel] = {}
    for layer, kernel in moves:
        batch.setdefault(layer, kernel)
        if len(batch) == count:
            break
    return batch


def _sped_up(current: Plan, options: Options, ram: float, flash: float) -> Plan:
    """Take back the sacrifices that turned out not to be needed, the greatest first."""
    gains = {
        (layer, kernel): now.cost - kernel.cost
        for layer, now in enumerate(current.kernels)
        for kernel in options[layer]
    }

    def promising(layer: int, kernel: Kernel) -> bool:
        now = current.kernels[layer]
        room = ram - current.stack_bytes - int(current.schedule.layer_peaks[layer])
        return kernel.cost < now.cost and kernel.scratch_bytes - now.scratch_bytes <= room

    untried = sorted(gains, key=gains.__getitem__, reverse=True)
    while moves := _first_batch((move for move in untried if promising(*move)), current.batch):
        untried = [move for move in untried if moves.get(move[0]) is not move[1]]
        trial = current.using(moves)
        if trial.flash_bytes <= flash and trial.least_ram_bytes <= ram and trial.ram_bytes <= ram:
            current = trial
    return current
