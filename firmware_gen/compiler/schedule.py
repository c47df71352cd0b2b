"""The order of all layers' steps, and how long each piece of memory lives in that order.

Steps run on demand: a layer advances only when its reader needs more rows, so a tensor rarely
exists whole. A barrier finishes a layer before any later one starts, which pays where the layer's
output is smaller than the rows that the layers before it would otherwise keep.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.kernels.kernel import Kernel, Read, aligned

SEARCH_STEPS = 400_000  # simulated steps that the search for barriers may spend
MAX_CUT_SIZES = 8  # and how many sets of cuts it tries

Indices = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Blocks:
    """Pieces of memory of one size, each live from step `born` to step `dies` inclusive."""

    size: int
    born: Indices
    dies: Indices


@dataclass(frozen=True, eq=False)
class Schedule:
    """For each layer: its output's blocks, its steps' scratch, and its state."""

    order: Indices  # the layer that runs at each time
    outputs: list[Blocks]
    scratch: list[Blocks]
    states: list[Blocks]

    @property
    def blocks(self) -> list[Blocks]:
        return self.outputs + self.scratch + self.states

    @cached_property
    def live_bytes(self) -> Indices:
        """At each time."""
        sizes = np.repeat(
            [aligned(b.size) for b in self.blocks], [len(b.born) for b in self.blocks]
        )
        times = len(self.order) + 1
        taken = np.bincount(np.concatenate([b.born for b in self.blocks]), sizes, times)
        freed = np.bincount(np.concatenate([b.dies for b in self.blocks]) + 1, sizes, times)
        return np.cumsum(taken - freed)[:-1].astype(np.int64)

    @cached_property
    def layer_peaks(self) -> Indices:
        """The most that is live while each layer runs."""
        peaks = np.zeros(len(self.outputs), np.int64)
        np.maximum.at(peaks, self.order, self.live_bytes)
        return peaks

    @property
    def peak_bytes(self) -> int:
        return int(self.live_bytes.max())


@dataclass(frozen=True, eq=False)
class _Edge:
    """A reader's demand on a writer, for each of the reader's steps."""

    reader: int
    writer: int
    steps_needed: list[int]
    first_block: Indices
    last_block: Indices  # below `first_block` where the step reads padding alone


class Scheduler:
    """Schedules one choice of kernels, given in an order that can run."""

    def __init__(self, kernels: Sequence[Kernel]) -> None:
        self.kernels = kernels
        self.total_steps = sum(kernel.steps for kernel in kernels)
        writers = {kernel.operation.output.buffer: i for i, kernel in enumerate(kernels)}
        reads = [
            (reader, writers[read.view.buffer], read)
            for reader, kernel in enumerate(kernels)
            for read in kernel.reads
            if read.view.buffer in writers
        ]
        # An output has a block for each step, unless a reader's rows would straddle blocks.
        self._block_bytes = [self._step_bytes(kernel) for kernel in kernels]
        for _, writer, read in reads:
            if self._block_bytes[writer] % read.view.row_bytes:
                self._block_bytes[writer] = read.view.size
        self._edges = [self._edge(*read) for read in reads]
        self._demands: list[list[_Edge]] = [[] for _ in kernels]
        for edge in self._edges:
            self._demands[edge.reader].append(edge)

    @staticmethod
    def _step_bytes(kernel: Kernel) -> int:
        output = kernel.operation.output
        return min(kernel.rows * output.row_bytes or output.size, output.size)

    def _edge(self, reader: int, writer: int, read: Read) -> _Edge:
        source, view = self.kernels[writer], read.view
        top = np.arange(self.kernels[reader].steps) * read.advance + read.start
        start, stop = (np.clip(y, 0, view.height) * view.row_bytes for y in (top, top + read.rows))
        needed = -(-stop // self._step_bytes(source)) * (1 if source.rows else source.steps)
        block = self._block_bytes[writer]
        return _Edge(reader, writer, needed.tolist(), start // block, (stop - 1) // block)

    def schedule(self, barriers: Collection[int] = ()) -> Schedule:
        """Order the steps and work out the lifetimes."""
        order = np.array(self._order(barriers))
        counts = np.bincount(order, minlength=len(self.kernels))
        times = np.split(np.argsort(order, kind="stable"), np.cumsum(counts)[:-1])
        outputs, scratch, states = [], [], []
        for kernel, size, when in zip(self.kernels, self._block_bytes, times, strict=True):
            if size < kernel.operation.output.size:
                outputs.append(Blocks(size, when, when.copy()))
            else:
                outputs.append(
                    Blocks(size, when[:1] if kernel.rows else when[-1:], when[-1:].copy())
                )
            scratch.append(Blocks(kernel.scratch_bytes, when, when))
            states.append(Blocks(kernel.state_bytes, when[:1], when[-1:]))
        for edge in self._edges:
            dies, when = outputs[edge.writer].dies, times[edge.reader]
            if len(when):
                blocks = np.arange(len(dies))
                step = np.searchsorted(edge.first_block[: len(when)], blocks, side="right") - 1
                read = (step >= 0) & (edge.last_block[step] >= blocks)
                np.maximum(dies, when[step] * read, out=dies)
        outputs[-1] = Blocks(0, outputs[-1].born, outputs[-1].dies)  # the caller's memory
        return Schedule(order, outputs, scratch, states)

    def _order(self, barriers: Collection[int]) -> list[int]:
        order: list[int] = []
        done = [0] * len(self.kernels)
        finishing = sorted({*barriers, len(self.kernels) - 1}, reverse=True)
        goals = [(layer, self.kernels[layer].steps) for layer in finishing]
        while goals:
            layer, steps = goals[-1]
            step = done[layer]
            if step >= steps:
                goals.pop()
                continue
            for edge in self._demands[layer]:
                if done[edge.writer] < edge.steps_needed[step]:
                    goals.append((edge.writer, edge.steps_needed[step]))
                    break
            else:
                order.append(layer)
                done[layer] += 1
        return order

    def best_barriers(self) -> frozenset[int]:
        """Return the barriers that give the lowest peak found."""
        # In a long stack of equal tensors no single barrier helps, but one at every cut does.
        sizes = {i: self.kernels[i].operation.output.size for i in self._cuts()}
        limits = sorted(set(sizes.values()), reverse=True)[:MAX_CUT_SIZES]
        cuts = [frozenset(i for i in sizes if sizes[i] <= limit) for limit in limits]
        return min([self._greedy_barriers(), *cuts], key=self._peak)

    def _peak(self, barriers: frozenset[int]) -> int:
        return self.schedule(barriers).peak_bytes

    def _cuts(self) -> set[int]:
        """Return the layers that no branch goes around."""
        bypassed = {i for edge in self._edges for i in range(edge.writer + 1, edge.reader)}
        return set(range(len(self.kernels) - 1)) - bypassed

    def _greedy_barriers(self) -> frozenset[int]:
        """Add barriers one at a time, for as long as one lowers the peak."""
        barriers: frozenset[int] = frozenset()
        peak, trials = self._peak(barriers), SEARCH_STEPS // self.total_steps
        sizes = {i: kernel.operation.output.size for i, kernel in enumerate(self.kernels[:-1])}
        while True:
            layers = [i for i in sorted(sizes, key=sizes.__getitem__) if sizes[i] < peak]
            layers = [i for i in layers if self.kernels[i].steps > 1 and self.kernels[i].rows]
            layers = layers[: max(trials, 0) // 2]
            trials -= len(layers)
            peaks = [(self._peak(barriers | {i}), i) for i in layers]
            if not peaks or min(peaks)[0] >= peak:
                return barriers
            peak, layer = min(peaks)
            barriers |= {layer}
