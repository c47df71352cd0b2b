"""Give every block of a schedule its place in the arena."""

from dataclasses import dataclass

import numpy as np

from firmware_gen.compiler.kernels.kernel import aligned
from firmware_gen.compiler.reader import require
from firmware_gen.compiler.schedule import Blocks, Indices, Schedule

MAX_ARENA_BYTES = 1 << 27  # keeps every offset within what the C and the assembly can hold


@dataclass(frozen=True, eq=False)
class Arena:
    """The arena's size, and the offset of each block in it."""

    size: int
    offsets: dict[Blocks, Indices]


def allocate(schedule: Schedule) -> Arena:
    """Put each block in the lowest gap that is free for all its life.

    No order of placing is always best, so two are tried: by size, and by size times lifetime.
    """
    groups = schedule.blocks
    counts = [len(group.born) for group in groups]
    sizes = np.repeat([aligned(group.size) for group in groups], counts)
    born = np.concatenate([group.born for group in groups])
    dies = np.concatenate([group.dies for group in groups])
    trials = []
    for priority in (sizes, sizes * (dies - born + 1)):
        offsets = _first_fit(sizes, born, dies, np.lexsort((born, -priority)))
        trials.append((int((offsets + sizes).max()), offsets))
        if trials[-1][0] == schedule.peak_bytes:
            break
    size, offsets = min(trials, key=lambda trial: trial[0])
    require(size <= MAX_ARENA_BYTES, f"The model needs over {MAX_ARENA_BYTES >> 20} MiB of RAM.")
    return Arena(size, dict(zip(groups, np.split(offsets, np.cumsum(counts)[:-1]), strict=True)))


def _first_fit(sizes: Indices, born: Indices, dies: Indices, order: Indices) -> Indices:
    # A placed block is listed under each stretch of time that it touches.
    stretch = max(16, int(dies.max()) // 256)
    placed: list[list[tuple[int, int, int, int]]] = [[] for _ in range(dies.max() // stretch + 1)]
    offsets = np.zeros_like(sizes)
    for i in order[sizes[order] > 0].tolist():
        size, start, stop = int(sizes[i]), int(born[i]), int(dies[i])
        lists = placed[start // stretch : stop // stretch + 1]
        offset = 0
        for low, high in sorted(
            {
                (low, high)
                for one in lists
                for low, high, t0, t1 in one
                if t0 <= stop and start <= t1
            }
        ):
            if low - offset >= size:
                break
            offset = max(offset, high)
        offsets[i] = offset
        for one in lists:
            one.append((offset, offset + size, start, stop))
    return offsets
