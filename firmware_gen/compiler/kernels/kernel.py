"""What the planner and the emitter know about a kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.graph import Operation, View
from firmware_gen.cpus import Isa

Optimize = Literal["speed", "size"]

STEP_BYTES = 256  # narrow rows are handled several at a time, up to about this much
STEP_INSTRUCTIONS = 40  # dispatch, and finding the rows
LAYER_CODE_BYTES = 320
MAX_OFFSET = 4000  # within the reach of a Thumb-2 load or store
WORD_SPLIT = (0, 2, 1, 3)  # a word's bytes, as SXTB16 widens them into two words
STACK_BYTES = 400  # of a whole call, unless a kernel says more

# In instructions. A streamed word takes a cycle of its own, and flash has wait states. At these
# prices a weight is widened if it is used several times, or if its sum is shorter than about 120.
WORD_PRICE = 0.25
FLASH_PRICE = 0.14

T = TypeVar("T")


@dataclass(frozen=True)
class Target:
    """What kernels are chosen for."""

    isa: Isa
    optimize: Optimize
    input_buffer: int  # the one buffer that is sure to lie in one piece

    @property
    def compact(self) -> bool:
        """Tell whether weights keep to one byte, and unrolled loops stay short."""
        return self.optimize == "size"

    def pick(self, *, dsp: T, thumb1: T, c: T) -> T:
        return {"dsp": dsp, "thumb1": thumb1, "c": c}[self.isa]


@dataclass(frozen=True)
class Read:
    """Step `s` reads `rows` rows of `view`, from row `s * advance + start`."""

    view: View
    rows: int
    advance: int
    start: int = 0


@dataclass(frozen=True, eq=False)
class Array:
    """Constant data, in the order of use."""

    name: str
    values: NDArray[Any]
    comment: str


@dataclass(frozen=True)
class Routine:
    """An inner loop as a function of its own. Layers share equal ones."""

    kind: ClassVar[str]  # names its template and its function

    isa: Isa

    @property
    def instructions(self) -> float:
        """Per call."""
        raise NotImplementedError

    @property
    def code_bytes(self) -> int:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Kernel:
    """One way to run an operation, as `steps` calls that each advance it by a few rows."""

    operation: Operation
    name: str
    template: str
    steps: int
    reads: tuple[Read, ...]
    rows: int  # output rows that a step writes; 0 if the last step writes them all
    work: float  # instructions, apart from each step's own
    streamed_words: int = 0  # loaded several to an instruction, yet at a cycle each
    scratch_bytes: int = 0  # for one step
    state_bytes: int = 0  # kept from the first step to the last
    stack_bytes: int = STACK_BYTES
    code_bytes: int = 0
    arrays: tuple[Array, ...] = ()
    routines: tuple[Routine, ...] = ()
    values: Mapping[str, object] = field(default_factory=dict)  # for the template

    @property
    def instructions(self) -> int:
        return round(self.work) + STEP_INSTRUCTIONS * self.steps

    @cached_property
    def cost(self) -> int:
        """What the planner minimises: instructions, and a price on the time that they hide."""
        hidden = WORD_PRICE * self.streamed_words + FLASH_PRICE * self.data_bytes
        return self.instructions + round(hidden)

    @property
    def data_bytes(self) -> int:
        return sum(aligned(array.values.nbytes) for array in self.arrays)

    @cached_property
    def flash_bytes(self) -> int:
        routines = sum(routine.code_bytes for routine in self.routines)
        tables = self.steps * (10 + 2 * len(self.reads))  # the schedule, and where rows begin
        return self.data_bytes + routines + tables + self.code_bytes + LAYER_CODE_BYTES

    @cached_property
    def ram_bytes(self) -> int:
        """What one step needs at once: its rows, scratch and state."""
        output = self.operation.output
        rows = sum(min(read.rows, read.view.height) * read.view.row_bytes for read in self.reads)
        written = self.rows * output.row_bytes or output.size
        return rows + written + self.scratch_bytes + self.state_bytes


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def aligned(size: int) -> int:
    """Round up to whole words."""
    return 4 * ceil_div(size, 4)


def covering(length: int, size: int) -> NDArray[np.intp]:
    """Return `range(length)` in rows of `size`. The last row steps back, if it can, to be full."""
    starts = np.minimum(np.arange(0, length, size), max(length - size, 0))
    return starts[:, None] + np.arange(size)


def rows_per_step(view: View) -> int:
    """Return a power of two of rows that is worth a step."""
    rows = max(1, min(STEP_BYTES // view.row_bytes, 32))
    return min(1 << (rows.bit_length() - 1), view.height)
