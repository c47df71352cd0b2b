"""Upper estimates of the memory that a library needs beside its network's."""

from firmware_gen.cpus import find_cpu
from firmware_gen.frontend.tables import make_tables
from firmware_gen.library.spec import ClassifierSpec

STACK_BYTES = 384  # of a push and a poll together

_CODE_BYTES = {"dsp": 4000, "thumb1": 5600, "c": 5000}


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
