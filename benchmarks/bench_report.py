"""`edgeasc report` on a small and a large run: its time, and the size of its page."""

import functools
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
from tabulate import tabulate

from benchmarks.timing import best_seconds
from edgeasc.data.audio import wav_bytes
from edgeasc.data.dataset import Clip, Dataset
from edgeasc.data.summary import ClassSummary, Summary
from edgeasc.evaluation.results import ClipResult, CurvePoint, GainPoint, Results, Scores
from edgeasc.recipe import Recipe
from edgeasc.run import DATASET, MODEL, open_run

PARTITIONS = ("test", "validation", "train", "train", "train")
WINDOWS = 16
ROUNDS = 2


def invented_run(path, labels, clips, *, synthetic=True):
    """Write a dataset of noise, which compresses worst, and a model stage with random scores."""
    random = np.random.default_rng(0)
    with open_run(path, recipe=Recipe(), create=True) as run:
        with run.write(DATASET, {}) as draft:
            dataset = _dataset(draft.path, run.recipe, sorted(labels), clips, synthetic, random)
            dataset.save()
            draft.summary = msgspec.to_builtins(_summary(dataset))
        with run.write(MODEL, {}) as draft:
            (draft.path / "model.tflite").write_bytes(b"the report only takes its digest")
            _results(dataset, random).save(draft.path)
    return path


def _dataset(folder, recipe, labels, count, synthetic, random):
    """Give every clip files of its own, as links to one recording of 5 s."""
    samples, noise = recipe.segment.samples, random.normal(0, 300, 80_000).astype(np.int16)
    (folder / "clip.wav").write_bytes(wav_bytes(noise[16_000 : 16_000 + samples]))
    (folder / "recording.wav").write_bytes(wav_bytes(noise))
    clips = []
    for number in range(count):
        turn, label = number // len(labels), labels[number % len(labels)]
        files = [f"{kind}{number}.wav" for kind in ("clip", "recording")]
        (folder / files[0]).hardlink_to(folder / "clip.wav")
        (folder / files[1]).hardlink_to(folder / "recording.wav")
        source, partition = f"{label}/{turn}.wav", PARTITIONS[turn % len(PARTITIONS)]
        clips.append(Clip(source, 16_000, 0, label, source, None, None, partition, *files, 16_000))
    return Dataset(folder, tuple(labels), synthetic, samples, recipe.data, tuple(clips))


def _summary(dataset):
    sizes = Counter((clip.label, clip.partition) for clip in dataset.clips)
    classes = {
        label: ClassSummary(*counts, sum(counts), 0.0)
        for label in dataset.labels
        for counts in [[sizes[label, part] for part in ("train", "validation", "test")]]
    }
    count = len(dataset.clips)
    return Summary(None, dataset.synthetic, None, count, classes, count, count, *[0] * 7, [], [])


def _results(dataset, random):
    def scores(truth):
        chances = random.dirichlet(0.2 + 2 * (np.arange(len(dataset.labels)) == truth))
        chosen, rounded = (int(chances.argmax()),) * WINDOWS, tuple(chances.round(8).tolist())
        return Scores(rounded, rounded, chosen, (max(rounded),) * WINDOWS)

    clips = dataset.part("test")
    windows = (0,) * WINDOWS, (True,) * WINDOWS
    test = tuple(
        ClipResult(c.file, c.source, at, *windows, {"float": scores(at), "int8": scores(at)})
        for c, at in zip(clips, dataset.targets(clips).tolist(), strict=True)
    )
    return Results(
        labels=dataset.labels,
        synthetic=dataset.synthetic,
        parameters=1000,
        model_bytes=1000,
        training_clips=len(dataset.part("train")),
        training_seconds=1.0,
        curve=tuple(CurvePoint(step, step, 1 / step, 2 / step, 0.5) for step in range(1, 21)),
        validation=(),
        test=test,
        gains=(GainPoint(-12, 0.25), GainPoint(0, 0.5)),
    )


def main():
    rows = []
    for classes, clips in ((10, 400), (50, 20_000)):
        with tempfile.TemporaryDirectory() as name:
            run = invented_run(Path(name), [f"class {n:02}" for n in range(classes)], clips)
            command = [sys.executable, "-m", "edgeasc", "report", "--run", run]
            report = functools.partial(subprocess.run, command, check=True, capture_output=True)
            before = sum(os.times()[2:4])
            (seconds,) = best_seconds(report, rounds=ROUNDS)
            busy = (sum(os.times()[2:4]) - before) / (ROUNDS + 1)
            rows.append((classes, clips, seconds, busy, (run / "report.html").stat().st_size / 1e6))
    print(tabulate(rows, ["classes", "clips", "s", "CPU s", "page MB"], floatfmt=".1f"))
