"""Small corpora, and datasets built from them."""

import csv
import zlib

import numpy as np
import soundfile

from edgeasc.data.build import build_dataset
from edgeasc.data.dataset import load_dataset
from edgeasc.recipe import Recipe, revise
from edgeasc.run import open_run

SHORT = {"seconds": 0.25}


def noise(seed, seconds=0.5):
    rng = np.random.default_rng(zlib.crc32(str(seed).encode()))
    return rng.integers(-3000, 3000, round(seconds * 16_000), dtype=np.int16)


def record(path, pcm=None, rate=16_000, **options):
    """Write audio, by default noise that depends on the file's name and folder."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, noise(path.parts[-2:]) if pcm is None else pcm, rate, **options)
    return path


def class_folders(root, labels=("park", "bus"), count=5, seconds=0.5):
    for label in labels:
        for number in range(count):
            record(root / label / f"{number}.wav", noise((label, number), seconds))
    return root


def write_csv(path, rows, **dialect):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def listed(root, header, rows):
    """Write a meta.csv whose first column is the file name, and audio for each row."""
    for row in rows:
        record(root / row[0])
    return write_csv(root / "meta.csv", [header.split(","), *rows])


def build(run_path, source, *, data=None, segment=SHORT, recipe=None, **options):
    """Return the summary and the dataset."""
    recipe = revise(recipe or Recipe(), {"data": data or {}, "segment": segment})
    with open_run(run_path, recipe=recipe, create=True) as run:
        return build_dataset(run, source, **options), load_dataset(run)


def manifest(run_path):
    with (run_path / "dataset/manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def contents(folder):
    files = (p for p in folder.rglob("*") if p.is_file() and p.name != "stage.json")
    return {path.relative_to(folder): path.read_bytes() for path in files}
