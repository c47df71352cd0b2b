"""A built dataset: its clips, their partitions, and their audio."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeasc import storage
from edgeasc.data.audio import read_pcm
from edgeasc.data.settings import DataSettings
from edgeasc.data.splits import Partition, assign_folds, split
from edgeasc.data.tables import write_table
from edgeasc.run import DATASET, Run
from firmware_gen.frontend.settings import SAMPLE_RATE

VERSION = 1
INDEX = "dataset.json"
MANIFEST = "manifest.csv"


class Clip(msgspec.Struct, frozen=True):
    """One cut. Positions are in samples at 16 kHz, and files are relative to the dataset."""

    source: str
    offset: int  # where the cut starts in the source
    score: float
    label: str
    group: str
    fold: int | None
    given: Partition | None  # where the corpus itself puts the source
    partition: Partition
    file: str
    recording: str  # the whole source or, of a long one, the audio round the cut
    position: int  # where the cut starts in `recording`


class _Index(msgspec.Struct, frozen=True):
    labels: tuple[str, ...]
    synthetic: bool
    clip_samples: int
    settings: DataSettings
    clips: tuple[Clip, ...]


@dataclass(frozen=True)
class Dataset:
    """Clips and where their audio is. It holds no audio, so it is cheap to send to a worker."""

    folder: Path
    labels: tuple[str, ...]  # sorted
    synthetic: bool
    clip_samples: int
    settings: DataSettings
    clips: tuple[Clip, ...]

    def part(self, partition: Partition) -> list[Clip]:
        """Return the clips of "train", "validation" or "test"."""
        return [clip for clip in self.clips if clip.partition == partition]

    def pcm(self, clips: Sequence[Clip]) -> NDArray[np.int16]:
        """Return the clips' audio, with shape `(len(clips), clip_samples)`."""
        out = np.empty((len(clips), self.clip_samples), np.int16)
        for row, clip in zip(out, clips, strict=True):
            row[:] = read_pcm(self.folder / clip.file)
        return out

    def recording(self, clip: Clip) -> NDArray[np.int16]:
        """Return the audio round a clip, which is its `clip_samples` from `clip.position` on."""
        return read_pcm(self.folder / clip.recording)

    def targets(self, clips: Sequence[Clip]) -> NDArray[np.int64]:
        """Return each clip's index into `labels`."""
        index = {label: number for number, label in enumerate(self.labels)}
        return np.array([index[clip.label] for clip in clips], np.int64)

    def resplit(self, test_fold: int | None) -> "Dataset":
        """Return the dataset as `edgeasc dataset --test-fold` would split it. No file changes."""
        partitions = split(self.clips, self.settings, test_fold)
        pairs = zip(self.clips, partitions, strict=True)
        return replace(self, clips=tuple(msgspec.structs.replace(c, partition=p) for c, p in pairs))

    def by_fold(self, count: int = 5) -> dict[int, "Dataset"]:
        """Return the split for each official fold or, without any, for `count` folds of groups."""
        dataset = self
        if self.settings.split == "groups" or len(self._folds()) < 2:
            pairs = zip(
                self.clips, assign_folds(self.clips, count, self.settings.seed), strict=True
            )
            dataset = replace(
                self, clips=tuple(msgspec.structs.replace(c, fold=f) for c, f in pairs)
            )
        return {fold: dataset.resplit(fold) for fold in dataset._folds()}

    def save(self) -> None:
        """Write the index that `load_dataset` reads, and the manifest of the clips in use."""
        index = _Index(self.labels, self.synthetic, self.clip_samples, self.settings, self.clips)
        storage.write_json(self.folder / INDEX, index, version=VERSION)
        rows = [self._row(clip) for clip in self.clips if clip.partition != "unused"]
        write_table(self.folder / MANIFEST, list(rows[0]), (list(row.values()) for row in rows))

    def _row(self, clip: Clip) -> dict[str, object]:
        return {
            "filename": clip.file,
            "source": clip.source,
            "offset": clip.offset / SAMPLE_RATE,
            "score": clip.score,
            "label": clip.label,
            "group": clip.group,
            "fold": clip.fold,
            "partition": clip.partition,
            "recording": clip.recording,
            "synthetic": str(self.synthetic).lower(),
        }

    def _folds(self) -> list[int]:
        return sorted({clip.fold for clip in self.clips if clip.fold is not None})


def load_dataset(run: Run) -> Dataset:
    """Return a run's dataset, refusing one that is missing, stale or altered."""
    run.require(DATASET)
    folder = run.folder(DATASET).absolute()
    index = storage.read_json(folder / INDEX, _Index, version=VERSION)
    return Dataset(folder, **msgspec.structs.asdict(index))
