"""Widening input bytes into the patches that a product reads."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.kernels.kernel import MAX_OFFSET, WORD_SPLIT, Routine, aligned, ceil_div
from firmware_gen.compiler.kernels.product import Product


@dataclass(frozen=True)
class Gather(Routine):
    """Widens the input bytes of one or two pixels into a patch for a product."""

    kind: ClassVar[str] = "gather"

    runs: tuple[int, ...]  # where each run of consecutive bytes starts
    length: int  # of each run
    pixels: int
    patch_type: str
    compact: bool
    subtracts: int = 0  # if not 0, the patch is also taken from the one so many bytes before it

    @property
    def loop_words(self) -> int:
        """The words of a run that one turn of a loop takes, or 0 if runs are unrolled."""
        words = 4 if self.compact else 8
        return words if self.length >= 16 * words else 0

    @property
    def loose_bytes(self) -> list[int]:
        """The offsets of the bytes that are left of the runs after their whole words."""
        whole = self.length - self.length % 4
        return [start + i for start in self.runs for i in range(whole, self.length)]

    @property
    def order(self) -> NDArray[np.intp]:
        """Which of the runs' bytes, counted through, each place of the patch holds."""
        places = np.arange(len(self.runs) * self.length).reshape(-1, self.length)
        if self.isa != "dsp":
            return places.ravel()
        whole = self.length - self.length % 4
        words = places[:, :whole].reshape(-1, 4)[:, WORD_SPLIT]
        return np.concatenate([words.ravel(), places[:, whole:].ravel()])

    def _straight_instructions(self, words: int) -> int:
        """For so many whole words of all runs, and the loose bytes."""
        pairs = ceil_div(len(self.loose_bytes), 2)
        subtracting = (words + pairs) * 2 + (2 * words + pairs) * self.pixels
        return (words + pairs) * (1 + 3 * self.pixels) + subtracting * (self.subtracts > 0)

    @property
    def instructions(self) -> float:
        if self.isa != "dsp":
            return 10 + len(self.runs) * (3 + self.length * (3.5 if self.isa == "thumb1" else 2.4))
        words = len(self.runs) * (self.length // 4)
        looping = (2 + self.pixels) * words / self.loop_words if self.loop_words else 0
        return 7 + looping + self._straight_instructions(words)

    @property
    def code_bytes(self) -> int:
        if self.isa != "dsp":
            return 80 + aligned(4 * len(self.runs)) + 12 * 16
        words = self.length // 4
        if self.loop_words:
            words = self.loop_words + words % self.loop_words
        moves = len(self.runs) * 32 if self.loop_words or self.runs[-1] > MAX_OFFSET else 0
        return 16 + moves + 4 * self._straight_instructions(len(self.runs) * words)


def gather_runs(taps: list[int], depth: int) -> tuple[tuple[int, ...], int]:
    """Merge taps of `depth` bytes that follow on from each other into runs of equal length."""
    joined = next((i for i, tap in enumerate(taps) if tap != i * depth), len(taps))
    return tuple(taps[::joined]), joined * depth


def gather_for(product: Product, runs: tuple[int, ...], length: int) -> Gather:
    """Return the gather that fills a patch of `product`."""
    return Gather(product.isa, runs, length, product.pixels, product.patch_type, product.compact)
