"""A tiny synthetic corpus that a network learns in a second, and recipes to match."""

import csv

import numpy as np
import soundfile

from edgeasc.data.build import build_dataset
from edgeasc.recipe import load_recipe, recipe_text, revise
from edgeasc.run import open_run

# In unsorted order, and with characters that mean something in C, HTML and spreadsheets.
PITCHES = {'z "whistle" */ %s': 3200, "<b>hum é": 200, "=1+1": 900}
QUICK = {
    "data": {"validation_share": 0.3},
    "segment": {"seconds": 0.5, "method": "energy"},
    "network": {"width": 0.25},
    "training": {"steps_per_class": 40, "batch_size": 16, "augment": {"copies": 4}},
}


def write_corpus(folder, counts=(18, 18, 18), *, seconds=1.5, burst=0.4, folds=3):
    """Write tone bursts in faint noise, one pitch a class, and return the folder."""
    folder.mkdir(parents=True)
    rng, rows = np.random.default_rng(0), [("filename", "label", "group", "fold")]
    t = np.arange(round(seconds * 16_000)) / 16_000
    for (label, pitch), count in zip(PITCHES.items(), counts, strict=True):
        for number in range(count):
            onset = rng.uniform(0, seconds - burst)
            tone = np.sin(2 * np.pi * pitch * rng.uniform(0.9, 1.1) * t)
            x = 0.2 * tone * ((t >= onset) & (t < onset + burst)) + rng.normal(0, 1e-3, len(t))
            name = f"{pitch}-{number}.wav"
            soundfile.write(folder / name, x, 16_000)
            rows.append((name, label, name, 1 + number % folds))
    with (folder / "meta.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return folder


def quick_recipe(**changes):
    return revise(revise(load_recipe("compact"), QUICK), changes)


def recipe_file(path, **changes):
    path.write_text(recipe_text(quick_recipe(**changes)), encoding="utf-8")
    return path


def new_run(path, corpus, **changes):
    with open_run(path, recipe=quick_recipe(**changes), create=True) as run:
        build_dataset(run, corpus)
    return path
