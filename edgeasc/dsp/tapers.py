"""Families of orthonormal tapers h, with the windows t·h and h' that reassignment also needs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HERMITE_SPAN = 6.0  # the window covers u in [-6, 6]


class TaperBank(NamedTuple):
    """Windows to transform, and how each taper's three spectra follow from theirs.

    With `h, a, b = windows[rows[k]]`, taper k is h, t·h is `timed[k] @ (a, b)` and h' is
    `slope[k] @ (a, b)`. Time is in samples from sample `length // 2`.
    """

    windows: NDArray[np.float64]
    rows: NDArray[np.int64]
    timed: NDArray[np.float64]
    slope: NDArray[np.float64]


def hermite_bank(length: int, count: int) -> TaperBank:
    """Return K Hermite functions, as K + 1 windows.

    With a = √(k/2) and b = √((k+1)/2), u·h_k = a·h_{k-1} + b·h_{k+1} and
    dh_k/du = a·h_{k-1} − b·h_{k+1}.
    """
    du = 2 * HERMITE_SPAN / (length - 1)
    u = (np.arange(length) - length // 2) * du
    k = np.arange(count)
    a, b = np.sqrt(k / 2), np.sqrt((k + 1) / 2)
    windows = np.zeros((count + 1, length))
    windows[0] = np.sqrt(du) * np.pi**-0.25 * np.exp(-(u**2) / 2)
    for i in k:
        windows[i + 1] = (u * windows[i] - a[i] * windows[i - 1]) / b[i]
    rows = np.stack([k, np.maximum(k - 1, 0), k + 1], axis=1)
    return TaperBank(windows, rows, np.stack([a, b], axis=1) / du, np.stack([a, -b], axis=1) * du)


def dpss_bank(length: int, count: int) -> TaperBank:
    """Return K Slepian sequences, as 3K windows.

    Reassignment assumes tapers that vanish at their ends. A time-bandwidth product of K + 1
    gives that; the usual (K + 1) / 2 does not.
    """
    from scipy.signal.windows import dpss  # slow to import, and rarely needed

    tapers = dpss(length, count + 1, count, norm=2)
    time = np.arange(length) - length // 2
    windows = np.concatenate([tapers, time * tapers, np.gradient(tapers, axis=1)])
    rows = np.arange(3 * count).reshape(3, count).T.copy()
    return TaperBank(
        windows, rows, np.tile([1.0, 0.0], (count, 1)), np.tile([0.0, 1.0], (count, 1))
    )
