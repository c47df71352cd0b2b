"""The best segments of audio files, outside any dataset."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edgeasc.data.audio import AudioError, open_recording, probe_audio
from edgeasc.dsp.segmentation import Segment, find_segments
from edgeasc.dsp.settings import SegmentSettings
from edgeasc.parallel import parallel_map
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE


class FileSegment(NamedTuple):
    """A segment of a file, in seconds."""

    file: str
    start_s: float
    end_s: float
    score: float


def segment_files(
    files: Sequence[Path],
    settings: SegmentSettings,
    *,
    plot: Path | None = None,
    scheduler: str | None = None,
) -> list[FileSegment]:
    """Return each file's segments, best first. With `plot`, draw each file's too."""
    problems = []
    for file in files:
        try:
            probe_audio(file)
        except AudioError as error:
            problems.append(str(error))
    if problems:
        raise EdgeascError("\n".join(problems))
    if plot:
        _draw(files, settings, plot)
    results = parallel_map(
        functools.partial(_segment, settings=settings),
        [file.absolute() for file in files],
        description="Segmenting",
        scheduler=scheduler,
        threads=True,
    )
    return [
        FileSegment(str(file), start / SAMPLE_RATE, stop / SAMPLE_RATE, round(score, 4))
        for file, segments in zip(files, results, strict=True)
        for start, stop, score in segments
    ]


def _segment(file: Path, settings: SegmentSettings) -> list[Segment]:
    with open_recording(file) as signal:
        return find_segments(signal, settings)


def _draw(files: Sequence[Path], settings: SegmentSettings, plot: Path) -> None:
    from edgeasc.plots.segmentation import plot_segmentation  # Matplotlib is slow to import

    for number, file in enumerate(files, start=1):
        path = plot if len(files) == 1 else plot.with_stem(f"{plot.stem}-{number}")
        with open_recording(file) as signal:
            plot_segmentation(signal, settings, path, file.name.encode(errors="replace").decode())
