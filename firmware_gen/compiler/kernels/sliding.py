"""How a windowed kernel walks its output.

A step covers one output row, as a few lines of pixels; when the output is a single column, it
covers one vertical line. A line's input region is first copied to scratch with its padding, so
inner loops see neither borders nor scattered rows, and address every tap by a constant.
The copy leaves out the rows that a dilated window skips: it is then one band for each row of taps.
"""

from collections import Counter
from dataclasses import dataclass, replace

from firmware_gen.compiler.graph import Operation, Pair, View, Window
from firmware_gen.compiler.kernels.kernel import Read, Target, aligned, ceil_div, rows_per_step

REGION_BYTES = (2048, 512)  # lines are cut short to keep the copy within one of these
LINE_INSTRUCTIONS = 25
MIN_SKIPPED_BYTES = 256  # between two bands; less is quicker to copy than to skip


@dataclass(frozen=True)
class Region:
    """A padded copy of part of a view."""

    view: View
    rows: int
    columns: int
    fill: int

    @property
    def pitch(self) -> int:
        return self.columns * self.view.channels

    @property
    def size(self) -> int:
        return aligned(self.rows * self.pitch)

    def instructions(self, target: Target) -> float:
        pieces = self.rows if self.view.width > 1 else 2
        per_byte = 0.22 if self.view.channels % 4 == 0 else target.pick(dsp=1, thumb1=5, c=1)
        return 45 + pieces * target.pick(dsp=55, thumb1=70, c=55) + per_byte * self.size


@dataclass(frozen=True)
class Slide:
    """The walk of one operation."""

    output: View
    window: Window
    advance: Pair  # input pixels from one output pixel to the next
    rows: int  # output rows in a step
    span: int  # output pixels in a full line
    region: Region
    bands: int  # regions in the copy, a dilation apart
    copies: bool  # otherwise lines read the input where it lies

    @property
    def vertical(self) -> bool:
        return self.output.width == 1

    @property
    def steps(self) -> int:
        return ceil_div(self.output.height, self.rows)

    @property
    def read(self) -> Read:
        view = self.region.view
        rows = (self.bands - 1) * self.window.dilation[0] + self.region.rows
        return Read(view, rows, self.rows * self.advance[0], -self.window.before[0])

    @property
    def scratch_bytes(self) -> int:
        return self.bands * self.region.size if self.copies else 0

    @property
    def pixel_step(self) -> int:
        """Input bytes from one output pixel of a line to the next."""
        down, across = self.advance
        return self.offset(down, 0) if self.vertical else self.offset(0, across)

    @property
    def taps(self) -> list[int]:
        """The offset of each of the window's pixels, row by row."""
        (rows, columns), (down, across) = self.window.size, self.window.dilation
        return [self.offset(y * down, x * across) for y in range(rows) for x in range(columns)]

    @property
    def lines(self) -> dict[int, int]:
        """How many lines there are of each length."""
        height, width = self.output.height, self.output.width
        length, times = (height, 1) if self.vertical else (width, height)
        full, rest = divmod(length, self.span)
        return {self.span: full * times} | ({rest: times} if rest else {})

    def pieces(self, pixels: int) -> dict[int, int]:
        """Cut the lines into pieces of at most `pixels`. Count each length, the longest first."""
        counts: Counter[int] = Counter()
        for length, lines in self.lines.items():
            counts[pixels] += length // pixels * lines
            counts[length % pixels] += lines
        return {n: counts[n] for n in sorted(counts, reverse=True) if n and counts[n]}

    def offset(self, rows: int, columns: int) -> int:
        """Return the bytes from an input pixel to one further down and across."""
        view = self.region.view
        pitch = self.region.pitch if self.copies else view.row_bytes
        band, rows = divmod(rows, self.window.dilation[0]) if self.bands > 1 else (0, rows)
        return band * self.region.size + rows * pitch + columns * view.channels

    def instructions(self, target: Target) -> float:
        per_line = LINE_INSTRUCTIONS + self.copies * self.bands * self.region.instructions(target)
        return sum(self.lines.values()) * per_line


def slides(
    operation: Operation,
    window: Window,
    target: Target,
    pool: Pair = (1, 1),
    limits: tuple[int, ...] = REGION_BYTES,
) -> list[Slide]:
    """Return the ways to walk `window` over an operation's input, from fast to lean."""
    walks = (_slide(operation, window, target, pool, limit) for limit in limits)
    return list(dict.fromkeys(walks))


def _slide(operation: Operation, window: Window, target: Target, pool: Pair, limit: int) -> Slide:
    source, output = operation.inputs[0], operation.output

    def region(rows: int, columns: int) -> Region:
        return Region(source, *window.extent(rows * pool[0], columns * pool[1]), window.fill)

    rows = 1
    if output.width == 1:
        rows = min(rows_per_step(source), rows_per_step(output)) * limit // max(REGION_BYTES)
        rows = min(max(rows, 2), output.height)
    whole = region(output.height, output.width)
    padded = window.before != (0, 0) or whole.rows > source.height or whole.columns > source.width
    copies = padded or not (region(rows, 1).rows == 1 or source.buffer == target.input_buffer)

    band = (rows * pool[0] - 1) * window.stride[0] + 1  # the rows that one tap reads in a step
    skipped = (window.dilation[0] - band) * region(1, output.width).pitch
    bands = window.size[0] if copies and skipped >= MIN_SKIPPED_BYTES else 1

    def part(columns: int) -> Region:
        return replace(region(rows, columns), rows=band) if bands > 1 else region(rows, columns)

    span, pieces = output.width, 1
    while copies and span > 2 and bands * part(span).size > limit:
        pieces += 1
        span = 2 * ceil_div(output.width, 2 * pieces)  # even, since pixels go in pairs
    advance = window.stride[0] * pool[0], window.stride[1] * pool[1]
    return Slide(output, window, advance, rows, max(span, rows), part(span), bands, copies)
