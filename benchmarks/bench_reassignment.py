"""The multitaper-reassigned spectrogram against libtfr, on one thread."""

import functools

import libtfr
import numpy as np

from benchmarks.timing import best_seconds
from edgeasc import best_segment, reassigned_spectrogram
from edgeasc.cli.common import table
from edgeasc.data.demo import demo_recording

# Seconds of audio, FFT size, window length, hop and tapers.
CASES = [(10, 512, 511, 128, 6), (1, 512, 511, 128, 6), (60, 512, 511, 128, 6)]
CASES += [(10, 1024, 1023, 256, 6), (10, 256, 255, 64, 3), (10, 400, 399, 160, 6)]


def main() -> None:
    scene = demo_recording("street_traffic", 0, 0) / 32768
    rows = []
    for seconds, n_fft, length, hop, tapers in CASES:
        x = np.resize(scene, seconds * 16_000)
        settings = {"n_fft": n_fft, "window_length": length, "hop": hop, "tapers": tapers}
        ours, theirs = best_seconds(
            functools.partial(reassigned_spectrogram, x, **settings),
            functools.partial(libtfr.tfr_spec, x, n_fft, hop, length, tapers, 6.0),
        )
        times = (f"{ours * 1e3:.2f}", f"{theirs * 1e3:.1f}", f"{theirs / ours:.1f}x")
        rows.append((f"{seconds} s", n_fft, length, hop, tapers, *times))
    print(table(rows, ("audio", "FFT", "window", "hop", "tapers", "ms", "libtfr ms", "faster")))

    options = ({}, {"method": "renyi2.5"}, {"taper": "dpss"}, {"method": "energy"})
    calls = [functools.partial(best_segment, scene, sample_rate=16_000, **o) for o in options]
    rows = [(str(o), f"{t * 1e3:.2f}") for o, t in zip(options, best_seconds(*calls), strict=True)]
    print("\n" + table(rows, ("best_segment of 10 s", "ms")))
