"""The peer of `edgeasc dataset`: `python -m benchmarks.plain_dataset SOURCE OUT`."""

import multiprocessing
import os
import sys
from pathlib import Path

import libtfr
import numpy as np
import soundfile
import soxr


def cut(source: Path, out: Path) -> None:
    x, rate = soundfile.read(source)
    x = soxr.resample(x.mean(axis=1), rate, 16_000)
    s = libtfr.tfr_spec(x - x.mean(), 512, 128, 511, 6, 6.0)
    energy, moment = (np.convolve(v.sum(axis=0), np.ones(250), "valid") for v in (s, s**5))
    start = 128 * np.argmax(np.where(energy >= 0.2 * energy.max(), moment / energy**5, 0))
    soundfile.write(out / source.name, x[start : start + 32_000], 16_000)


if __name__ == "__main__":
    source, out = map(Path, sys.argv[1:])
    out.mkdir()
    with multiprocessing.Pool(len(os.sched_getaffinity(0))) as pool:
        pool.starmap(cut, [(path, out) for path in source.rglob("*.wav")], chunksize=8)
