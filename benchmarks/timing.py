"""What the benchmarks share."""

import os
import time
from collections.abc import Callable
from pathlib import Path


def best_seconds(*contenders: Callable[[], object], rounds: int = 7) -> list[float]:
    """Time the contenders in turn, after a warm-up, and return the best wall time of each."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for contender, taken in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            taken.append(time.perf_counter() - start)
    return [min(taken[1:]) for taken in times]


def reference_folder() -> Path | None:
    """Return the folder of public audio and models, or say that there is none."""
    if folder := os.environ.get("EDGEASC_REFERENCE"):
        return Path(folder)
    print("Skipping what needs public data: EDGEASC_REFERENCE is not set.")
    return None
