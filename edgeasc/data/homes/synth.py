"""Writing a corpus: the bank of responses, the clips, and last the manifest."""

import functools
import shutil
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock

from edgeasc import storage
from edgeasc.data.homes.apartment import Apartment, Array, Room, load_apartment
from edgeasc.data.homes.plan import COLUMNS, plan_scenes
from edgeasc.data.homes.responses import response_path, responses, walls
from edgeasc.data.homes.scenes import SCRATCH, write_scene
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.sources import Sources, gather
from edgeasc.data.splits import PARTITIONS
from edgeasc.data.tables import write_table
from edgeasc.parallel import parallel_map
from firmware_gen.errors import EdgeascError

VERSION = 1
MARKER = "synth.json"
MANIFEST = "meta.csv"
_LOCK = ".synth.lock"


@dataclass(frozen=True)
class SynthSummary:
    """What a corpus holds, and what this call had to do."""

    clips: int
    written: int
    classes: dict[str, dict[str, int]]  # clips by partition
    left_out: list[str]
    bank_seconds: float
    clip_seconds: float


def synthesise(
    dry: Path,
    out: Path,
    settings: SynthSettings = SynthSettings(),  # noqa: B008 (frozen)
    *,
    noise: Path | None = None,
    apartment: Apartment | None = None,
    scheduler: str | None = None,
) -> SynthSummary:
    """Write a corpus to `out`, or finish the one that the same arguments began there."""
    apartment = apartment or load_apartment()
    _check_folder(out, dry, noise)
    sources = gather(dry, noise, settings)
    planned = plan_scenes(sources, apartment, settings)
    for room in apartment.rooms:
        walls(room)  # refuses a room that is out of reach, before `out` is claimed
    out.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(out / _LOCK):
        _claim(out, _description(sources, apartment, settings))
        started = time.perf_counter()
        build_bank(apartment, scheduler=scheduler)
        banked = time.perf_counter()
        write = functools.partial(write_scene, out.absolute())
        scenes = [item.scene for item in planned]
        written = sum(
            parallel_map(write, scenes, description="Scenes", scheduler=scheduler, threads=True)
        )
        if not all((out / take.filename).exists() for scene in scenes for take in scene.takes):
            raise EdgeascError(f"The workers' clips are not in {out}. Choose a folder they share.")
        shutil.rmtree(out / SCRATCH, ignore_errors=True)
        write_table(out / MANIFEST, COLUMNS, (row for item in planned for row in item.rows()))
    counts = Counter((item.label, item.partition) for item in planned for _ in item.scene.takes)
    classes = {label: {str(p): counts[label, p] for p in PARTITIONS} for label, _ in sorted(counts)}
    times = round(banked - started, 2), round(time.perf_counter() - banked, 2)
    return SynthSummary(counts.total(), written, classes, sources.left_out, *times)


def build_bank(apartment: Apartment, *, scheduler: str | None = None) -> None:
    """Compute whichever of an apartment's responses the cache lacks."""
    missing = [
        (room, apartment.array, position)
        for room in apartment.rooms
        for position in range(room.positions)
        if not response_path(room, apartment.array, position).exists()
    ]
    for _ in parallel_map(_deposit, missing, description="Responses", scheduler=scheduler):
        pass


def _deposit(place: tuple[Room, Array, int]) -> None:
    responses(*place)


def _check_folder(out: Path, *inputs: Path | None) -> None:
    for source in filter(None, inputs):
        if out.resolve().is_relative_to(source.resolve()):
            raise EdgeascError(
                f"{out} is inside {source}, where its clips could be taken for sources. "
                "Choose an --out elsewhere."
            )
    if out.exists() and not (out / MARKER).exists():
        names = (path.name for path in out.iterdir())
        if any(name != _LOCK and not name.startswith(storage.PARTIAL) for name in names):
            raise EdgeascError(f"{out} holds other files. Choose a new or empty folder for --out.")


def _description(sources: Sources, apartment: Apartment, settings: SynthSettings) -> dict[str, Any]:
    """Describe all that shapes the corpus, and nothing that depends on where its sources lie."""
    dry = {
        partition: [(e.source, e.label, e.group, digest) for e, digest in members]
        for partition, members in sources.dry.items()
    }
    noise = {
        partition: [(n.name, n.source, n.digest, n.span) for n in members]
        for partition, members in sources.noise.items()
    }
    return {
        "settings": settings,
        "apartment": apartment,
        "sounds": storage.value_digest(dry),
        "noises": storage.value_digest(noise),
        "microphones": {
            room.name: room.microphones(apartment.array).round(6).tolist()
            for room in apartment.rooms
        },
    }


def _claim(out: Path, description: dict[str, Any]) -> None:
    """Mark `out` as this corpus's, or refuse to mix it with another."""
    if not (out / MARKER).exists():
        storage.write_json(out / MARKER, description, version=VERSION)
    found = storage.read_json(out / MARKER, dict, version=VERSION)
    for key, value in description.items():
        if storage.value_digest(value) != storage.value_digest(found.get(key)):
            raise EdgeascError(
                f"{out} holds a corpus that differs from this one in its {key} "
                f"(see its {MARKER}). Choose a new folder for --out, or remove that one."
            )
    for partial in list(out.rglob(f"{storage.PARTIAL}*")):
        partial.unlink()
