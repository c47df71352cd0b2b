"""The matrix product at the heart of convolutions and dense layers, and its operands' layouts."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.fixedpoint import Ints
from firmware_gen.compiler.kernels.kernel import Array, Routine, Target, ceil_div

BLOCK = 4  # output channels that are summed together

# "narrow" weights are int8 and "wide" ones int16. In the other two styles one multiply serves two
# channels, whose sums are separated afterwards: "packed" weights are low + 2^8 * high in an int16,
# for DSP cores, and "paired" ones are low + 2^16 * high in an int32, for ARMv6-M.
Style = Literal["narrow", "wide", "packed", "paired"]


@dataclass(frozen=True)
class Fused:
    """Requantization inside the product, which then stores bytes in place of sums.

    It can also pool. Since max(a, b) = relu(a - b) + b, and sums are linear in their patches, a
    pool takes one instruction a sum, given each position's patch less the next position's.
    """

    pixel_bytes: int
    rounds_negatives: bool
    overlap: int  # the channels that the last block shares with the one before it
    positions: int  # in the pool


@dataclass(frozen=True)
class Product(Routine):
    """For `blocks` blocks of channels, and one or two pixels: bias + weights . patch.

    Sums are stored as [block][channel][lane]. Patches are [pair of values][lane] on DSP cores.
    """

    kind: ClassVar[str] = "product"

    style: Style
    depth: int  # even
    blocks: int
    pixels: int = 1
    lanes: int = 1  # the pixels that the layouts leave room for
    walks: bool = False  # each block has a patch of its own
    fused: Fused | None = None
    compact: bool = False
    resumes: bool = False  # the initial sums are laid out like the final ones

    @property
    def in_assembly(self) -> bool:
        return self.isa == "dsp" or (self.isa == "thumb1" and self.style != "narrow")

    @property
    def positions(self) -> int:
        """The patches behind each output."""
        return self.fused.positions if self.fused else 1

    @property
    def loop(self) -> tuple[int, int, int]:
        """Return the pairs in the loop's body, its turns, and the pairs (never 0) ahead of it."""
        pairs = self.depth // 2
        if self.isa == "thumb1":
            body = 16
        elif self.pixels == 1:
            body = 8 if self.compact else 64
        else:
            body = 8 if self.compact else 20
        turns = (pairs - 1) // body if pairs > 2 * body else 0
        return body * (turns > 0), turns, pairs - body * turns

    @property
    def _per_pair(self) -> float:
        """Instructions for two values of the patch."""
        if self.isa == "dsp":
            if self.pixels == 2:
                return {"wide": 11, "packed": 12, "narrow": 15}[self.style]
            loading = 1 if self.lanes == 2 else 0.5 if self.style == "narrow" else 0.25
            return {"wide": 5, "packed": 6.5, "narrow": 8.5}[self.style] + loading
        if self.in_assembly:
            return 15 if self.style == "paired" else 28
        return 44 if self.isa == "thumb1" else 22

    @property
    def _per_block(self) -> float:
        separating = (1 + 6 * self.pixels) * (self.style == "packed")
        if self.fused:
            per_sum = 4 + self.fused.rounds_negatives + (self.style == "narrow")
            pooling = self.positions * (1 + BLOCK * self.pixels) * (self.positions > 1)
            return 12 + separating + pooling + BLOCK * self.pixels * per_sum
        return 6 + separating if self.isa == "dsp" else 32

    @property
    def instructions(self) -> float:
        looping = 3 * self.loop[1] if self.in_assembly else 0
        per_patch = looping + self._per_pair * self.depth / 2
        return 14 + self.blocks * (self._per_block + self.positions * per_patch)

    @property
    def streamed_words(self) -> int:
        per_pair = self.pixels + (4 if self.style in ("wide", "paired") else 2)
        return self.blocks * self.positions * self.depth // 2 * per_pair * self.in_assembly

    @property
    def code_bytes(self) -> int:
        if not self.in_assembly:
            return 400
        body, _, rest = self.loop
        width = 4 if self.isa == "dsp" else 2
        return int(64 + width * (self._per_block + self.positions * self._per_pair * (body + rest)))

    @property
    def patch_type(self) -> str:
        return "word_t" if self.style == "paired" else "half_t"

    @property
    def patch_bytes(self) -> int:
        return self.depth * self.lanes * (4 if self.style == "paired" else 2)

    @property
    def sums_bytes(self) -> int:
        return 4 * BLOCK * self.blocks * self.lanes

    def pack(self, matrices: NDArray[Any]) -> Array:
        """Lay out weights of the shape (calls, channels, depth), one row for each call."""
        calls, channels, depth = matrices.shape
        dtype = {"narrow": np.int8, "paired": np.int32}.get(self.style, np.int16)
        w = np.zeros((calls, self.blocks * BLOCK, self.depth), dtype)
        w[:, :channels, :depth] = matrices
        if self.fused and self.style == "wide":
            w *= 2  # requantization starts from twice the sum
        w = w.reshape(-1, 2, 2, self.depth // 2, 2)  # block, channel pair, channel, pair, value
        if not self.in_assembly:
            order = "[block][channel][value]"
        elif self.style in ("packed", "paired"):
            w = (w[:, :, 0] + (w[:, :, 1] << 4 * w.itemsize)).transpose(0, 2, 1, 3)
            order = "[block][pair of values][pair of channels][value]"
        elif self.isa == "thumb1":
            w, order = w.transpose(0, 3, 4, 1, 2), "[block][value][channel]"
        elif self.style == "wide":
            w, order = w.transpose(0, 3, 1, 2, 4), "[block][pair of values][channel][value]"
        else:
            w = w.transpose(0, 3, 1, 4, 2)
            order = "[block][pair of values][pair of channels][value][channel]"
        return Array("weights", w.reshape(calls, -1), f"{self.style} weights, each row {order}")

    def pack_bias(self, bias: NDArray[Any], scaling: Ints | None = None) -> Array:
        """Lay out biases of the shape (calls, channels), and a fused product's rows of scaling."""
        calls, channels = bias.shape
        rows = np.pad(bias, ((0, 0), (0, self.blocks * BLOCK - channels))).reshape(-1, BLOCK)
        comment = "initial sums"
        if self.fused and scaling is not None:
            doubling = 1 if self.style == "narrow" else 2
            rows = np.hstack([doubling * rows, scaling.reshape(-1, 3 * BLOCK)])
            comment = "for each block: 4 initial sums, then 4 x (multiplier, addend, shift)"
        return Array("bias", rows.reshape(calls, -1).astype(np.int32), comment)


def styles(target: Target, matrices: NDArray[np.int8], *, separate: bool = False) -> list[Style]:
    """List the layouts for weights whose last axis is what one call of a product sums over.

    With `separate`, each of two pixels' channels keeps a register to itself throughout.
    """
    shareable = matrices.min() > -128  # -128 could overflow the field that two products share
    widened = not target.compact and target.isa != "c"
    if target.isa == "thumb1":
        return ["narrow", "paired" if shareable else "wide"] if widened else ["narrow"]
    # A packed high channel keeps 24 bits of its sum.
    packs = shareable and 128 * np.abs(matrices).sum(-1, np.int64).max() < 2**23
    bytewise: Style = "packed" if packs and target.isa == "dsp" and not separate else "narrow"
    return [bytewise, "wide"] if widened else [bytewise]


def blocks_for(channels: int) -> int:
    return ceil_div(channels, BLOCK)


def product_for(
    target: Target, style: Style, depth: int, channels: int, pixels: int = 1
) -> Product:
    """Return a product of `depth` values for each of `channels`, in whole pairs and blocks."""
    even, blocks = depth + depth % 2, blocks_for(channels)
    return Product(target.isa, style, even, blocks, pixels, lanes=pixels, compact=target.compact)
