"""The last step of the front end: normalise each column, and round it to the network's int8."""

from typing import Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from firmware_gen.errors import EdgeascError

_MAX_SHIFT = 22  # leaves room in 32 bits for the zero point


class Normalisation(msgspec.Struct, frozen=True):
    """The network sees `(feature - mean) / std`. Each has one value, or one for each column."""

    mean: tuple[float, ...]
    std: tuple[float, ...]

    @classmethod
    def fit(cls, features: NDArray[np.float32], *, per_column: bool = False) -> Self:
        """Measure training features of shape (..., columns)."""
        values = features.reshape(-1, features.shape[-1] if per_column else 1)
        std = values.std(axis=0, dtype=np.float64)
        # A column that hardly moves in training must not be amplified without bound.
        std = np.maximum(std, std.max() / 100 or 1.0)
        return cls(tuple(values.mean(axis=0, dtype=np.float64).tolist()), tuple(std.tolist()))

    def __call__(self, features: NDArray[np.float32]) -> NDArray[np.float32]:
        """Return what the float network takes."""
        centred = np.subtract(features, self.mean, dtype=np.float32)
        return np.divide(centred, self.std, dtype=np.float32)

    def steps(
        self, *, columns: int, unit: float, scale: float, zero_point: int
    ) -> NDArray[np.int32]:
        """Return the C's `fe_step` of each column, as rows of (gain, bias, shift).

        `unit` is the value of one count of a fixed-point feature, and `scale` and `zero_point`
        are those of the network's input.
        """
        if not {len(self.mean), len(self.std)} <= {1, columns}:
            raise EdgeascError(f"The normalisation does not have 1 or {columns} columns.")
        mean, std = (np.broadcast_to(values, columns) for values in (self.mean, self.std))
        with np.errstate(all="ignore"):
            slope = unit / (std * scale)
            shift = np.minimum(np.floor(np.log2(32_767 / 65_536 / slope)), _MAX_SHIFT)
            gain = np.round(slope * 2 ** (16 + shift))
            bias = np.round((zero_point + 0.5) * 2**shift - mean / unit * gain / 65_536)
        if not (np.all(shift >= 0) and np.all(np.abs(bias) < 2**30)):
            raise EdgeascError(
                "The training features vary too little to be scaled to int8. "
                "Check that the recordings are not silent."
            )
        return np.stack([gain, bias, shift], axis=1).astype(np.int32)
