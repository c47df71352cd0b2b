"""Which scenes a corpus has, and the manifest that describes their clips."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from edgeasc.data.homes.apartment import NODES, Apartment
from edgeasc.data.homes.scenes import Placed, Scene, Take
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.sources import Source, Sources
from edgeasc.data.splits import Partition
from firmware_gen.frontend.settings import SAMPLE_RATE

SILENCE = "silence"
COLUMNS = (
    *("filename", "label", "group", "split", "scene", "source"),
    *("room", "rt60_s", "position", "x", "y", "z", "node"),
    *("noise", "noise_source", "snr_db", "overlap_label", "overlap_source", "synthetic"),
)
_SCENES_PER_FOLDER = 100


class Planned(NamedTuple):
    """A scene, and what the manifest says of it besides."""

    number: int
    scene: Scene
    partition: Partition
    label: str
    group: str
    source: str
    overlap: Source | None

    def rows(self) -> Iterator[tuple[object, ...]]:
        """Yield each clip's values for `COLUMNS`."""
        scene, room, position = self.scene, self.scene.room, self.scene.sound.position
        place = [None] * 4 if scene.muted else [position + 1, *room.source(position)[0].tolist()]
        other = (self.overlap.entry.label, self.overlap.entry.source) if self.overlap else ("", "")
        for filename, node, snr_db in scene.takes:
            noise = ("", "") if snr_db is None else (scene.noise.name, scene.noise.source)
            yield (
                *(filename, self.label, self.group, self.partition, self.number, self.source),
                *(room.name, room.rt60_s, *place, node),
                *(*noise, None if snr_db is None else f"{snr_db:g}", *other, "true"),
            )


def plan_scenes(sources: Sources, apartment: Apartment, settings: SynthSettings) -> list[Planned]:
    """Place every dry sound, and give each partition as many silent scenes as its mean class."""
    labels = {entry.label.casefold(): entry.label for entry, _ in sources.dry["train"]}
    planned: list[Planned] = []
    for partition, dry in sources.dry.items():
        for source, muted in _cast(dry, settings):
            number = len(planned)
            scene, overlap = _stage(number, source, muted, partition, sources, apartment, settings)
            entry = source.entry
            names = (entry.label, entry.group, entry.source)
            if muted:
                names = (labels.get(SILENCE, SILENCE), f"{SILENCE} {number}", "")
            planned.append(Planned(number, scene, partition, *names, overlap))
    return planned


def _cast(dry: list[Source], settings: SynthSettings) -> Iterator[tuple[Source, bool]]:
    """Yield each scene's sound, and whether it is muted."""
    heard = dry * settings.scenes
    silences = round(len(heard) / len({entry.label for entry, _ in dry}))
    yield from ((source, False) for source in heard)
    yield from ((dry[i * len(dry) // silences], True) for i in range(silences))


def _stage(
    number: int,
    source: Source,
    muted: bool,
    partition: Partition,
    sources: Sources,
    apartment: Apartment,
    settings: SynthSettings,
) -> tuple[Scene, Source | None]:
    random = np.random.default_rng((settings.seed, number, 0))
    room = apartment.rooms[random.integers(len(apartment.rooms))]
    position, other_position, noise_position = random.permutation(room.positions)[:3].tolist()
    noises = sources.noise[partition]
    noise = noises[random.integers(len(noises))]
    levels: list[float | None] = [*settings.snr_db, None]
    nodes = range(1, NODES + 1)
    if partition == "test":
        heard = list(zip(nodes, levels, strict=True))
    elif settings.one_level:
        heard = list(zip(nodes, (levels[i] for i in random.permutation(NODES)), strict=True))
    else:
        heard = list(itertools.product(nodes, dict.fromkeys(levels)))
    overlap = None
    if not muted and random.random() < settings.overlap:
        others = [s for s in sources.dry[partition] if s.entry.label != source.entry.label]
        overlap = others[random.integers(len(others))] if others else None
    scene = Scene(
        seed=(settings.seed, number, 1),
        samples=round(settings.seconds * SAMPLE_RATE),
        room=room,
        array=apartment.array,
        sound=Placed(source.entry.path, position),
        muted=muted,
        overlap=Placed(overlap.entry.path, other_position) if overlap else None,
        noise=noise,
        noise_position=noise_position,
        takes=tuple(Take(_filename(number, node, snr), node, snr) for node, snr in heard),
    )
    return scene, overlap


def _filename(number: int, node: int, snr_db: float | None) -> str:
    level = "clean" if snr_db is None else f"{snr_db:g}dB"
    return f"audio/{number // _SCENES_PER_FOLDER:04}/scene{number:06}-node{node}-{level}.flac"
