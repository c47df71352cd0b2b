"""The device's front end, built for this computer."""

import ctypes
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firmware_gen.ctext import read_c
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.frontend.source import frontend_source
from firmware_gen.frontend.tables import make_tables, resize_taps
from firmware_gen.toolchain import host_library

_BATCH_FEATURES = 1 << 16  # computed at a time, so that they are still in the cache when converted


class HostFrontend:
    """Maps int16 clips, shaped (n, samples), to features shaped (n, rows, columns).

    The values are those of the board, bit for bit. Calls release the GIL, and threads may share
    one instance.
    """

    def __init__(self, settings: FrontendSettings, samples: int) -> None:
        self.settings = settings
        self.samples = int(samples)
        self.shape = settings.shape(samples)
        self._library, self.unit = _build(settings)
        frames = np.arange(settings.frames(samples))
        self._taps = None
        if settings.resize:
            taps = resize_taps(len(frames), self.shape[0])
            frames = np.unique(taps[:, :2])
            taps[:, :2] = np.searchsorted(frames, taps[:, :2])
            self._taps = taps.astype(np.uint16)
        self._starts = (frames * settings.hop).astype(np.int32)

    def __call__(self, pcm: NDArray[np.int16]) -> NDArray[np.float32]:
        """Return the features ahead of the int8 step.

        Magnitudes are those of samples whose full scale is 1. The logarithmic features are in dB,
        where a full-scale sine reads 0.
        """
        features = np.empty((len(pcm), *self.shape), np.float32)
        for clips, fixed in self._batches(pcm):
            np.multiply(fixed, self.unit, out=features[clips], dtype=np.float32)
        return features

    def quantized(
        self, pcm: NDArray[np.int16], normalisation: Normalisation, *, scale: float, zero_point: int
    ) -> NDArray[np.int8]:
        """Return the input of a network that has this `scale` and `zero_point`."""
        rows, columns = self.shape
        steps = normalisation.steps(
            columns=columns, unit=self.unit, scale=scale, zero_point=zero_point
        )
        features = np.empty((len(pcm), rows, columns), np.int8)
        for clips, fixed in self._batches(pcm):
            self._run("host_quantize", fixed, len(fixed) * rows, steps, features[clips])
        return features

    def _batches(self, pcm: NDArray[np.int16]) -> Iterator[tuple[slice, NDArray[np.int32]]]:
        """Yield the fixed-point features of a few clips at a time."""
        if pcm.dtype != np.int16 or pcm.shape[1:] != (self.samples,):
            raise EdgeascError(
                f"The front end takes int16 clips of shape (n, {self.samples}), "
                f"not {pcm.dtype} of shape {pcm.shape}."
            )
        frames, (rows, columns) = len(self._starts), self.shape
        size = max(1, _BATCH_FEATURES // (frames * columns))
        for first in range(0, len(pcm), size):
            batch = np.ascontiguousarray(pcm[first : first + size])
            fixed = np.empty((len(batch), frames, columns), np.int32)
            self._run("host_features", batch, len(batch), self.samples, self._starts, frames, fixed)
            if self._taps is not None:
                whole, fixed = fixed, np.empty((len(batch), rows, columns), np.int32)
                self._run("host_resize", whole, len(batch), frames, self._taps, rows, fixed)
            yield slice(first, first + size), fixed

    def _run(self, function: str, *arguments: int | NDArray[Any]) -> None:
        self._library[function](
            *(ctypes.c_size_t(a) if isinstance(a, int) else a.ctypes for a in arguments)
        )


@functools.cache
def _build(settings: FrontendSettings) -> tuple[ctypes.CDLL, float]:
    tables = make_tables(settings)
    source = frontend_source(settings, tables, lanes=True) + "\n" + read_c("frontend/host.h")
    return host_library({"frontend.c": source}), tables.unit
