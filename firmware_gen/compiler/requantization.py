"""What the weights prove about a layer's sums, and the cheapest exact way to requantize them.

TFLite Micro rounds twice: `v = round(sum * m / 2^31)`, then `v / 2^n` with halves away from zero.
If `2 * sum` fits 32 bits, that is `(high32(2 * sum * m + 2^31) + addend - (sum < 0)) >> n`, where
the addend holds the half and the zero point. After a ReLU the sign's term is clipped away.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.fixedpoint import Factor, Ints
from firmware_gen.compiler.graph import Requantization, Weighted

MAX_SHIFT = 22  # keeps the addend within 30 bits

W = TypeVar("W", bound=Weighted)


@dataclass(frozen=True, eq=False)
class Scaling:
    """A layer's requantization as its kernels do it."""

    table: Ints  # for each channel: multiplier, addend, shift
    quick: bool  # the form above; otherwise the shift is TFLite's exponent, and the addend is 0
    rounds_negatives: bool
    zero_point: int
    low: int
    high: int

    @property
    def saturates(self) -> bool:
        """Tell whether the form above and int8 saturation are all that is needed."""
        return self.quick and (self.low, self.high) == (-128, 127)


def sum_range(operation: Weighted) -> tuple[Ints, Ints]:
    """Return each channel's least and greatest sum over all inputs."""
    weights = operation.weights.reshape(len(operation.bias), -1)
    positive = np.maximum(weights, 0).sum(1, np.int64)
    negative = np.minimum(weights, 0).sum(1, np.int64)
    return (
        operation.bias - 128 * positive + 127 * negative,
        operation.bias + 127 * positive - 128 * negative,
    )


def sum_bound(operation: Weighted) -> Ints:
    """Return the greatest magnitude of each channel's sum."""
    return np.abs(sum_range(operation)).max(0)


def _never_wraps(operation: Weighted) -> NDArray[np.bool]:
    left_shift = np.maximum(operation.requantization.factor.exponent, 0)
    return sum_bound(operation) < (2**31 - 256) >> left_shift


def is_monotonic(operation: Weighted) -> bool:
    """Tell whether a greater sum never gives a smaller output."""
    return bool(_never_wraps(operation).all())


def without_constant_channels(operation: W) -> W:
    """Give tame numbers to channels whose output cannot vary.

    Training leaves such channels with tiny scales and huge biases, which would otherwise cost the
    whole layer its quick requantization.
    """
    old = operation.requantization
    least, greatest = (old.apply(sums) for sums in sum_range(operation))
    constant = (least == greatest) & _never_wraps(operation)
    weights = operation.weights.copy()
    weights[constant] = 0
    quarter = Factor.of(0.25)
    factor = Factor(
        np.where(constant, quarter.multiplier, old.factor.multiplier),
        np.where(constant, quarter.exponent, old.factor.exponent),
    )
    bias = np.where(constant, 4 * (least - old.zero_point), operation.bias)
    return replace(
        operation, weights=weights, bias=bias, requantization=replace(old, factor=factor)
    )


def scaling_of(operation: Weighted) -> Scaling:
    """Choose how to requantize `operation`."""
    return scaling_for(operation.requantization, sum_bound(operation))


def scaling_for(rule: Requantization, bound: Ints) -> Scaling:
    """Choose how to apply `rule` to sums whose magnitude is at most `bound`."""
    multiplier, shift = rule.factor.multiplier, -rule.factor.exponent
    quick = bool(((shift >= 1) & (shift <= MAX_SHIFT) & (bound < 2**30)).all())
    if quick:
        table = np.stack([multiplier, (2 * rule.zero_point + 1) << (shift - 1), shift], 1)
    else:
        table = np.stack([multiplier, 0 * shift, -shift], 1)
    return Scaling(table, quick, rule.limits[0] < rule.zero_point, rule.zero_point, *rule.limits)
