"""The commands that no other benchmark times, each as a new process, and `load_audio`.

`flash` needs a board and `download` a network, so neither is timed. All audio is synthetic.
"""

import tempfile
from pathlib import Path

import soundfile
import soxr

import edgeasc
from benchmarks import networks
from benchmarks.bench_dataset import measure, write_hours
from benchmarks.timing import best_seconds
from edgeasc.cli.common import table
from edgeasc.data.demo import demo_corpus, demo_recording

BRIEF = 'base = "compact"\n[training]\nsteps_per_class = 25\n'


def plain_load(path: Path) -> object:
    audio, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return soxr.resample(audio.mean(axis=1), rate, 16_000)


def loading(root: Path) -> str:
    scene = soxr.resample(demo_recording("bus", 0, 0) / 32768, 16_000, 48_000)
    rows = []
    for name, subtype, repeats in (
        ("10 s.wav", "PCM_24", 1),
        ("10 s.flac", "PCM_24", 1),
        ("10 min.wav", "PCM_16", 60),
    ):
        with soundfile.SoundFile(path := root / name, "w", 48_000, 2, subtype) as file:
            for _ in range(repeats):
                file.write(scene[:, None] * [1, 0.5])
        ours, plain = best_seconds(
            lambda path=path: edgeasc.load_audio(path), lambda path=path: plain_load(path), rounds=3
        )
        rows.append((name, f"{1e3 * ours:.1f}", f"{1e3 * plain:.1f}", f"{plain / ours:.1f}x"))
    return table(rows, ("48 kHz stereo", "load_audio ms", "soundfile and soxr ms", "faster"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        print(loading(root), end="\n\n", flush=True)
        clip, hour = root / "10 s.wav", write_hours(root / "hour.wav", 1)
        small, large, brief = root / "small.tflite", root / "large.tflite", root / "brief.toml"
        small.write_bytes(networks.perceptron())
        large.write_bytes(networks.mobilenet())
        brief.write_text(BRIEF)
        run, other = ("--run", root / "run"), ("--run", root / "other", "--recipe", brief)
        to_c = ("--out", root / "c", "--cpu", "cortex-m4")
        limits = ("--board", "nrf52840dk", "--max-latency-ms", 100)
        commands = {
            "boards": ("boards",),
            "doctor": ("doctor",),
            "compile, 18 k weights": ("compile", small, *to_c),
            "compile, MobileNet": ("compile", large, *to_c),
            "features, 10 s": ("features", clip, "--plot", root / "features.png"),
            "segment --plot, 10 s": ("segment", clip, "--plot", root / "segment.png"),
            "dataset, demo scenes": ("dataset", *run),
            "train, demo scenes": ("train", *run),
            "train, up to date": ("train", *run),
            "export": ("export", *run),
            "verify, 4 clips": ("verify", *run, "--clips", 4),
            "verify, 64 clips": ("verify", *run),
            "listen, 10 s": ("listen", clip, *run),
            "predict, 10 s": ("predict", clip, *run),
            "predict, 1 hour": ("predict", hour, *run),
            "report": ("report", *run),
            "study folds, 5 x 100 steps": ("study", "folds", demo_corpus(), *other),
            "search --minutes 0.5": ("search", *other, *limits, "--minutes", 0.5),
        }
        costs = {what: measure(*arguments) for what, arguments in commands.items()}
    rows = [(what, f"{s:.2f}", f"{cpu:.2f}", f"{mb:.0f}") for what, (s, cpu, mb) in costs.items()]
    print(table(rows, ("", "seconds", "CPU seconds", "peak MB")))
