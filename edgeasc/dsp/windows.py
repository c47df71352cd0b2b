"""Which windows of a recording pass the energy gate."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeasc.dsp.segmentation import gated, sweep
from edgeasc.dsp.settings import SegmentSettings


def gate_windows(
    recording: NDArray[np.int16], settings: SegmentSettings
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """Return the start of the window at every hop, and whether it passes. The loudest does."""
    by_energy = msgspec.structs.replace(settings, method="energy")
    log_energy = sweep(recording.astype(np.float32), by_energy).log_energy
    return np.arange(len(log_energy)) * settings.hop, gated(log_energy, settings.gate)
