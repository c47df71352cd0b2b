"""The dry sounds and the noises that each partition may use."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgeasc.data.audio import AudioError, stream_audio
from edgeasc.data.corpus import Entry, read_corpus
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.sounds import GENERATED, Noise
from edgeasc.data.settings import DataSettings
from edgeasc.data.splits import PARTITIONS, Partition, merge_groups, split
from edgeasc.parallel import parallel_map
from firmware_gen.errors import EdgeascError

NOISE_TEST_SHARE = 0.3
_LISTED = 200  # problems in a message


class Source(NamedTuple):
    """A recording that can be heard, and the digest of its samples."""

    entry: Entry
    digest: str


class Sources(NamedTuple):
    """What a corpus is made from."""

    dry: dict[Partition, list[Source]]
    noise: dict[Partition, list[Noise]]
    left_out: list[str]  # dry recordings that are silent, or on the wrong side of a given split


def gather(dry: Path, noise: Path | None, settings: SynthSettings) -> Sources:
    """Check every recording, and deal the dry groups and the noises to the partitions."""
    data = DataSettings(classes=settings.classes, seed=settings.seed)
    sources, left_out = _survey(dry, data)
    parts: dict[Partition, list[Source]] = {name: [] for name in PARTITIONS}
    for source, name in zip(sources, split([s.entry for s in sources], data), strict=True):
        if name == "unused":
            left_out.append(source.entry.source)
        else:
            parts[name].append(source)
    if noise:
        recordings, _ = _survey(noise, DataSettings(classes=settings.noise_classes), loose=True)
        train, test = _divide_noise(recordings, settings.seed)
    elif settings.noise_classes:
        raise EdgeascError("--noise-class chooses among the recordings of --noise. Give both.")
    else:
        train = test = [Noise(name) for name in GENERATED]  # drawn afresh for every scene
    return Sources(parts, {"train": train, "validation": train, "test": test}, left_out)


def _survey(
    path: Path, data: DataSettings, *, loose: bool = False
) -> tuple[list[Source], list[str]]:
    """Return the audible recordings, with copies joined into one group, and the silent ones."""
    entries = read_corpus(path, data, loose=loose).entries
    sources, silent, problems = [], [], []
    for entry, digest in parallel_map(_examine, entries, description="Checking", threads=True):
        if entry.problem:
            problems.append(f"\n  {entry.describe(entry.problem)}")
        elif digest is None:
            silent.append(entry.source)
        else:
            sources.append(Source(entry, digest))
    if problems:
        raise EdgeascError(
            f"{len(problems):,} of the recordings in {path} cannot be used:"
            f"{''.join(problems[:_LISTED])}\nMend or remove these."
        )
    if mute := sorted({entry.label for entry in entries} - {s.entry.label for s in sources}):
        raise EdgeascError(
            f"Every recording of {', '.join(map(repr, mute))} in {path} is silent. Remove the "
            "class: the corpus gets a silence class of its own."
        )
    copies = defaultdict(set)
    for entry, digest in sources:
        copies[digest].add(entry.group)
    merged = merge_groups(copies.values())
    return [
        Source(replace(entry, group=merged[entry.group], path=entry.path.absolute()), digest)
        for entry, digest in sources
    ], silent


def _examine(entry: Entry) -> tuple[Entry, str | None]:
    """Return the entry, with any problem of its audio, and its digest unless it is silent."""
    if entry.problem:
        return entry, None
    hasher, levels = hashlib.sha256(), set()
    try:
        for block in filter(len, stream_audio(entry.path)):
            hasher.update(block.data)
            levels |= {block.min(), block.max()}
    except AudioError as error:
        return replace(entry, problem=error.reason), None
    return entry, hasher.hexdigest() if len(levels) > 1 else None


def _divide_noise(sources: list[Source], seed: int) -> tuple[list[Noise], list[Noise]]:
    """Hold out groups of each kind of noise or, of a kind with one group, a recording's end."""
    random = np.random.default_rng(seed)
    kinds = defaultdict(set)
    for entry, _ in sources:
        kinds[entry.label].add(entry.group)
    tested: dict[str, bool] = {}
    for groups in (sorted(kinds[label]) for label in sorted(kinds) if len(kinds[label]) > 1):
        held = max(round(NOISE_TEST_SHARE * len(groups)), 1)
        for rank, index in enumerate(random.permutation(len(groups))):
            tested.setdefault(groups[index], rank < held)
    train, test, cut = list[Noise](), list[Noise](), set()
    for entry, digest in sorted(sources, key=lambda source: -source.entry.path.stat().st_size):
        noise = Noise(entry.label, entry.source, entry.path, digest)
        if entry.group in tested:
            (test if tested[entry.group] else train).append(noise)
        elif entry.group not in cut:  # the group's other recordings may overlap this one
            cut.add(entry.group)
            train.append(replace(noise, span=(0.0, 1 - NOISE_TEST_SHARE)))
            test.append(replace(noise, span=(1 - NOISE_TEST_SHARE, 1.0)))
    return train, test
