"""TFLite Micro's integer arithmetic, for what the compiler works out ahead of time.

The functions take int64 arrays (or ints) that hold 32-bit values, and wrap as int32 does.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]

INT32_MAX = 2**31 - 1
BYTES: Ints = np.arange(256).astype(np.int8).astype(np.int64)  # every int8, in unsigned order


def wrap(x: ArrayLike) -> Ints:
    """Reduce to int32's range, modulo 2^32."""
    return np.asarray(x, np.int64).astype(np.int32).astype(np.int64)


def round_away(x: float) -> int:
    """Round to the nearest integer, halves away from zero."""
    return int(math.copysign(math.floor(abs(x) + 0.5), x))


def high_product(a: ArrayLike, b: ArrayLike) -> Ints:
    """Return a * b / 2^31, halves rounded up."""
    return (np.asarray(a, np.int64) * np.asarray(b, np.int64) + 2**30) >> 31


def rounding_shift(x: Ints, bits: ArrayLike) -> Ints:
    """Return x / 2^bits, halves rounded away from zero."""
    count = np.asarray(bits, np.int64)
    return np.sign(x) * ((np.abs(x) + ((1 << count) >> 1)) >> count)


@dataclass(frozen=True, eq=False)
class Factor:
    """Real factors as `multiplier * 2^(exponent - 31)`: one in all, or one per channel."""

    multiplier: Ints
    exponent: Ints

    @staticmethod
    def of(reals: ArrayLike) -> "Factor":
        """Quantize factors. One below 2^-32 becomes zero."""
        fraction, exponent = np.frexp(np.atleast_1d(np.asarray(reals, np.float64)))
        multiplier = (np.sign(fraction) * np.floor(np.abs(fraction) * 2**31 + 0.5)).astype(np.int64)
        carried = multiplier == 2**31
        exponent = exponent.astype(np.int64) + carried
        kept = exponent >= -31
        return Factor((multiplier >> carried) * kept, exponent * kept)

    def times(self, x: Ints) -> Ints:
        """Multiply, rounding twice as TFLite Micro does."""
        product = high_product(wrap(x << np.maximum(self.exponent, 0)), self.multiplier)
        return rounding_shift(product, np.maximum(-self.exponent, 0))


def _constant(value: float, integer_bits: int = 0) -> int:
    return round_away(value * 2 ** (31 - integer_bits))


def _saturating_shift(x: Ints, bits: int) -> Ints:
    return np.clip(x << bits, -(2**31), INT32_MAX)


def exponential(x: Ints, integer_bits: int) -> Ints:
    """Return e^x in Q0.31, for x <= 0 with `integer_bits` integer bits.

    The part of x within a quarter comes from a Taylor series about -1/8, and each higher bit
    multiplies by a constant.
    """
    quarter = 1 << (29 - integer_bits)
    part = (x & (quarter - 1)) - quarter
    t = (part << integer_bits) + 2**28
    t2 = high_product(t, t)
    cubic = rounding_shift(high_product(t2, t2), 2) + high_product(t2, t)
    series = t + rounding_shift(high_product(cubic, _constant(1 / 3)) + t2, 1)
    centre = _constant(math.exp(-1 / 8))
    result = centre + high_product(centre, series)
    for power in range(-2, integer_bits):
        scaled = high_product(result, _constant(math.exp(-(2.0**power))))
        result = np.where((part - x) & (quarter << (power + 2)), scaled, result)
    return np.where(x == 0, INT32_MAX, result)


def reciprocal_of_one_plus(x: Ints) -> Ints:
    """Return 1 / (1 + x) in Q0.31, for x in [0, 1), by three Newton steps."""
    half = (x + 2**31) >> 1
    guess = _constant(48 / 17, 2) + high_product(half, _constant(-32 / 17, 2))
    for _ in range(3):
        guess = guess + _saturating_shift(high_product(guess, 2**29 - high_product(half, guess)), 2)
    return _saturating_shift(guess, 1)


def input_radius(integer_bits: int, exponent: int) -> int:
    """Return the largest input that a left shift by `exponent` keeps within `integer_bits`."""
    return math.floor((2**integer_bits - 1) * 2.0 ** (31 - integer_bits - exponent))
