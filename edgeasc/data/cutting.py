"""The work on one recording: decode it, choose its cuts, and encode what the dataset keeps."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgeasc.data.audio import AudioError, open_recording, overload_gain, to_int16, wav_bytes
from edgeasc.data.settings import Channels
from edgeasc.dsp.segmentation import find_segments
from edgeasc.dsp.settings import SegmentSettings
from edgeasc.dsp.signals import Signal, blocks, extremes
from firmware_gen.frontend.settings import SAMPLE_RATE

_PADDING_RUN = 160  # 10 ms of exact zeros at a clip's end is padding; a zero crossing is not


class CutSettings(NamedTuple):
    """All that decides a recording's cuts, besides the recording."""

    segment: SegmentSettings
    channels: Channels
    context_seconds: float


class Cut(msgspec.Struct, frozen=True):
    """One segment. See `Clip` for the fields that they share."""

    offset: int
    score: float
    file: str
    recording: str
    position: int
    padding: int  # samples of digital silence at its ends, the source's own or added


class Outcome(msgspec.Struct, frozen=True):
    """What became of a recording. A silent one has no cuts."""

    digest: str  # of its 16 kHz PCM, which identifies duplicates in any container
    samples: int
    rescaled: bool
    cuts: list[Cut]
    files: dict[str, str]  # SHA-256 by name


def cut_recording(path: Path, settings: CutSettings) -> tuple[Outcome, dict[str, bytes]] | str:
    """Return a recording's outcome and its files' contents, or what is wrong with it."""
    try:
        with open_recording(path, channels=settings.channels) as signal:
            return _cut(signal, re.sub(r"[^A-Za-z0-9]+", "-", path.stem).strip("-")[:60], settings)
    except AudioError as error:
        return error.reason


def _cut(signal: Signal, stem: str, settings: CutSettings) -> tuple[Outcome, dict[str, bytes]]:
    low, high = extremes(signal)
    gain = overload_gain(max(-low, high))
    hasher = hashlib.sha256()
    for block in blocks(signal):
        hasher.update(to_int16(block * gain).data)
    digest, total, length = hasher.hexdigest(), len(signal), settings.segment.samples
    lowest, highest = to_int16([low * gain, high * gain])
    segments = find_segments(signal, settings.segment) if lowest < highest else []

    context = round(settings.context_seconds * SAMPLE_RATE)
    # The contexts of a long recording's cuts together never exceed the recording.
    span = max(total if total <= context else min(context, total // max(len(segments), 1)), length)
    name = f"{stem or 'clip'}-{digest[:10]}"
    cuts = []
    contents: dict[str, bytes] = {}
    for segment in sorted(segments):
        start = max(min(segment.start - (span - length) // 2, total - span), 0)
        position = segment.start - start
        around = np.zeros(span, np.int16)
        around[: min(span, total)] = to_int16(signal[start : start + span] * gain)
        pcm = around[position : position + length]
        file = f"clips/{name}-{segment.start}.wav"
        recording = file if span == length else f"recordings/{name}-{start}.wav"
        contents |= {file: wav_bytes(pcm), recording: wav_bytes(around)}
        score = round(segment.score, 4)
        cuts.append(Cut(segment.start, score, file, recording, position, _padding(pcm)))
    files = {file: hashlib.sha256(content).hexdigest() for file, content in contents.items()}
    return Outcome(digest, total, gain != 1, cuts, files), contents


def _padding(pcm: NDArray[np.int16]) -> int:
    sounding = pcm != 0
    if not sounding.any():
        return len(pcm)
    runs = int(sounding.argmax()), int(sounding[::-1].argmax())
    return sum(run for run in runs if run >= _PADDING_RUN)
