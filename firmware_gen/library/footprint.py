"""Upper estimates of the memory and instructions that a library needs beside its network's."""

import math

import numpy as np

from firmware_gen.cpus import find_cpu
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.frontend.tables import make_tables, resize_taps
from firmware_gen.library.spec import ClassifierSpec

STACK_BYTES = 384  # of a push and a poll together

_CODE_BYTES = {"dsp": 4000, "thumb1": 5600, "c": 5000}

# Instructions for each item of `_work`, fitted to emulated counts of the bundled Clang's code.
_RATES = {
    "dsp": (2.54, 2.76, 15.57, 7.35, 50.25, 41.14, 4.44),
    "thumb1": (11.97, 11.81, 47.18, 44.87, 140.65, 119.08, 10.71),
    "c": (5.38, 8.2, 21.91, 2.66, 67.54, 35.32, 8.87),
}
_MARGIN = 1.07


def state_bytes(spec: ClassifierSpec) -> int:
    """Return the size of a listener, which is more than a clip needs with its features."""
    settings = spec.frontend
    frames, (rows, columns) = settings.frames(spec.samples), settings.shape(spec.samples)
    framer = 4 * settings.fft_size + 2 * make_tables(settings).frame_samples
    ring = frames * (columns * (4 if settings.resize else 1) + 2)
    counters_and_padding = 88
    return framer + ring + (rows + 4) * columns + 6 * len(spec.labels) + counters_and_padding


def own_flash_bytes(spec: ClassifierSpec, cpu: str) -> int:
    """Return the size of the code, the front end's tables and the labels."""
    tables, (rows, _) = make_tables(spec.frontend), spec.frontend.shape(spec.samples)
    halfwords = [
        tables.window,
        tables.radix4,
        tables.radix2,
        tables.unpair,
        tables.trend.spectra if tables.trend else None,
        tables.cosines,
        tables.column_taps,
    ]
    return (
        _CODE_BYTES[find_cpu(cpu).isa]
        + sum(2 * table.size for table in halfwords if table is not None)
        + 2 * len(tables.window)
        + sum(4 * table.size for table in (tables.curve, tables.segments) if table is not None)
        + 12 * max(len(spec.normalisation.mean), len(spec.normalisation.std))
        + (6 * rows if spec.frontend.resize else 0)
        + sum(len(label.encode()) + 8 for label in spec.labels)
    )


def frontend_instructions(settings: FrontendSettings, samples: int, cpu: str) -> int:
    """Return the instructions from a clip's samples to its int8 features, up to 15 % high."""
    return round(_MARGIN * np.dot(_RATES[find_cpu(cpu).isa], _work(settings, samples)))


def _work(settings: FrontendSettings, samples: int) -> list[float]:
    """Count what a clip takes."""
    tables, size = make_tables(settings), settings.fft_size
    frames, (rows, columns) = settings.frames(samples), settings.shape(samples)
    levels = settings.bands if settings.is_mel else columns
    if settings.resize:
        frames, levels = len(np.unique(resize_taps(frames, rows)[:, :2])), 2 * columns
    each_frame = [
        size * math.log2(size),  # the FFT
        tables.frame_samples,  # samples gathered and windowed
        len(tables.trend.spectra) if tables.trend else 0,
        0 if tables.segments is None else tables.segments[:, 0].sum(),  # bins in the mel bands
        levels if settings.is_mel else 0,  # bands
        0 if settings.is_mel else levels,  # single bins
        0 if tables.cosines is None else tables.cosines.size,
    ]
    return [frames * count for count in each_frame]
