"""The front end: emulated instructions on M4 and M0+, precision, and speed on the host."""

import shutil

import numpy as np
import scipy.fft
import scipy.signal
from tabulate import tabulate

from benchmarks.emulator import Machine
from benchmarks.linear_classifier import fit
from benchmarks.timing import best_seconds
from edgeasc.recipe import load_recipe
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.settings import SAMPLE_RATE, FrontendSettings
from firmware_gen.library.emit import emit_library
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.settings import ListenSettings
from tests.frontend import oracle

SAMPLES, CHUNK = 32_000, 256
MEL, PAPER = FrontendSettings(), load_recipe("paper").frontend
SPECTRUM = FrontendSettings(features="magnitude", remove_dc=False)

# Appended to the library's source, to reach its private functions.
PROBES = """
const uint32_t clip_bytes = sizeof(scene_clip), listener_bytes = sizeof(scene_listener);
void spectrum(const int16_t *samples, int32_t *scratch) { fe_spectrum(samples, scratch); }
"""
ENTRIES = ["scene_clip_start", "scene_clip_push", "scene_listener_start", "scene_listener_push"]


class Frontend:
    """A library's front end on an emulated core, with pink noise in its memory."""

    def __init__(self, settings: FrontendSettings, cpu: str, compiler: str) -> None:
        self.pcm = oracle.pink_noise(-30, SAMPLES)
        self.spec = fit(settings, {"loud": self.pcm, "quiet": self.pcm // 8})
        files = emit_library(self.spec, ListenSettings(), cpu=cpu).files
        files["scene.c"] += PROBES
        entries = [*ENTRIES, "spectrum", "clip_bytes", "listener_bytes"]
        self.core = Machine(files, cpu=cpu, compiler=compiler, entries=entries)
        self.samples = self.core.put(self.pcm.tobytes())
        self.state, self.features = (self.core.put(bytes(1 << 16)) for _ in range(2))

    def size(self, name: str) -> int:
        return int.from_bytes(self.core.read(self.core.symbols[name], 4), "little")

    def spectrum(self) -> int:
        return self.core.measure("spectrum", self.samples, self.state).instructions

    def clip(self) -> int:
        start = self.core.measure("scene_clip_start", self.state, self.features).instructions
        total = start + self._push("scene_clip_push")
        expected = HostClassifier(self.spec).features(self.pcm[None]).tobytes()
        assert self.core.read(self.features, len(expected)) == expected
        return total

    def listening(self) -> int:
        self.core.call("scene_listener_start", self.state)
        return self._push("scene_listener_push") * SAMPLE_RATE // SAMPLES

    def _push(self, function: str) -> int:
        addresses = range(self.samples, self.samples + 2 * SAMPLES, 2 * CHUNK)
        return sum(
            self.core.measure(function, self.state, a, CHUNK).instructions for a in addresses
        )


def on_core(cpu: str, compiler: str) -> dict[str, int]:
    mel, paper, plain = (Frontend(s, cpu, compiler) for s in (MEL, PAPER, SPECTRUM))
    clip = mel.clip()
    return {
        "window and 512-point FFT": plain.spectrum(),
        "paper's front end, a clip": paper.clip(),
        "40-band log-mel, a frame": clip // MEL.frames(SAMPLES),
        "40-band log-mel, a clip": clip,
        "  listening, a second": mel.listening(),
        "  bytes of state for a clip": mel.size("clip_bytes"),
        "  bytes of state for listening": mel.size("listener_bytes"),
        "  bytes of stack": mel.core.stack_bytes,
        "  bytes of flash": mel.core.flash_bytes,
    }


def instructions() -> None:
    compilers = ["clang", "gcc"] if shutil.which("arm-none-eabi-gcc") else ["clang"]
    builds = [(cpu, compiler) for cpu in ("cortex-m4", "cortex-m0plus") for compiler in compilers]
    columns = [on_core(*build) for build in builds]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print(f"Emulated instructions, for 2 s clips in chunks of {CHUNK} samples")
    print(tabulate(rows, [" ".join(build) for build in builds], intfmt=","))


def precision() -> None:
    print("\nSNR of the magnitudes against float64, on pink noise")
    for dbfs in (-15, -30, -50, -60):
        pcm = oracle.pink_noise(dbfs, SAMPLES)
        ratios = (
            oracle.snr_db(HostFrontend(s, SAMPLES)(pcm[None])[0], oracle.features(pcm, s))
            for s in (SPECTRUM, PAPER)
        )
        print("{} dBFS: all bins {:.0f} dB, the paper's features {:.0f} dB".format(dbfs, *ratios))


def host_speed() -> None:
    from threadpoolctl import threadpool_limits

    pcm = np.stack([oracle.pink_noise(-30, SAMPLES, seed) for seed in range(256)])
    window = scipy.signal.get_window("hann", 512).astype(np.float32)
    weights = oracle.mel_weights(MEL).astype(np.float32)

    def with_scipy() -> None:
        for clips in pcm.reshape(-1, 4, SAMPLES):  # small batches stay in the cache
            spectra = scipy.fft.rfft(clips[:, : 62 * 512].reshape(-1, 512) * window)
            np.log10((spectra.real**2 + spectra.imag**2) @ weights + 1)

    frontend = HostFrontend(MEL, SAMPLES)
    with threadpool_limits(1):
        ours, theirs = np.array(best_seconds(lambda: frontend(pcm), with_scipy)) / len(pcm) * 1e6
    print(
        f"\nLog-mel on the host, one thread: {ours:.0f} µs a clip; SciPy in float32 {theirs:.0f} µs"
    )


def main() -> None:
    instructions()
    precision()
    host_speed()
