"""`edgeasc dataset` against a plain script, how it scales, and how fast commands answer."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from edgeasc.cli.common import table
from edgeasc.data.demo import SCENES, demo_recording

RECORDINGS = 100

# Linux counts a parent's memory in a child's peak, so a small process starts and times each one.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(wall, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measure(*arguments: object, module: str = "edgeasc", **variables: str) -> Cost:
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", module, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | variables, check=False
    )
    if done.returncode:
        sys.exit(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def write_recordings(folder: Path) -> list[Path]:
    """Write synthetic 10 s scenes as the TAU corpus has them: 48 kHz, 24-bit, stereo."""
    paths = [folder / f"{number}.wav" for number in range(RECORDINGS)]
    for number, path in enumerate(paths):
        x = soxr.resample(demo_recording(list(SCENES)[number % 4], number, 0) / 32768, 16e3, 48e3)
        soundfile.write(path, np.stack([x, np.roll(x, 9)], axis=1), 48_000, "PCM_24")
    return paths


def link_corpus(folder: Path, recordings: list[Path], clips: int) -> Path:
    """Link every recording into every class: no disk is used, yet no clip's work can be skipped."""
    for label in range(clips // len(recordings)):
        (folder / str(label)).mkdir(parents=True)
        for path in recordings:
            (folder / str(label) / f"{label}-{path.name}").hardlink_to(path)
    return folder


def write_hours(path: Path, hours: int) -> Path:
    pcm = np.concatenate([demo_recording(scene, 0, 0) for scene in SCENES])
    with soundfile.SoundFile(path, "w", 16_000, 1) as file:
        for _ in range(hours * 3600 * 16_000 // len(pcm)):
            file.write(pcm)
    return path


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        recordings = write_recordings(root)
        small, large = (link_corpus(root / f"corpus{n}", recordings, n) for n in (200, 2000))
        long = write_hours(root / "long.wav", 2)
        measure("segment", recordings[0])  # warms Numba's cache
        os.sync()
        costs = {
            "--help": min(measure("--help") for _ in range(5)),
            "segment, one clip": min(measure("segment", recordings[0]) for _ in range(3)),
            "segment, 2 hours": measure("segment", long),
            "dataset, demo scenes": measure("dataset", "--run", root / "demo", EDGEASC_CACHE=name),
            "dataset, 200 clips": measure("dataset", small, "--run", root / "small"),
            "dataset, 2,000 clips": (ours := measure("dataset", large, "--run", root / "large")),
            "the same again": measure("dataset", large, "--run", root / "large"),
            "plain script, 2,000 clips": (
                theirs := measure(large, root / "plain", module="benchmarks.plain_dataset")
            ),
        }
    rows = [(what, f"{s:.2f}", f"{cpu:.2f}", f"{mb:.0f}") for what, (s, cpu, mb) in costs.items()]
    print(table(rows, ("", "seconds", "CPU seconds", "peak MB")))
    print(
        f"\nedgeasc dataset is {theirs.seconds / ours.seconds:.1f}x faster than the plain script."
    )
