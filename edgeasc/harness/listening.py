"""Live decisions and recordings, from a board's microphone or from Renode's."""

import wave
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgeasc.data.audio import load_audio, overload_gain, probe_audio, to_int16
from edgeasc.data.dataset import Dataset
from edgeasc.export import Export
from edgeasc.harness.connection import connect
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.library.decision import Decision
from firmware_gen.library.host import HostClassifier

Pcm = NDArray[np.int16]

SETTLE_BLOCKS = 32  # 256 ms, for a real microphone and its filter to start up
MAX_PLAYED_SECONDS = 3600  # Renode holds all of it in memory
MAX_SECONDS = 24 * 3600  # of a recording, which a WAV file can hold


@dataclass
class Hearing:
    """What a spell of listening gave."""

    decisions: list[Decision] = field(default_factory=list)
    overruns: int = 0  # windows or blocks that the device was too slow for
    lost_messages: int = 0  # decisions, or 8 ms blocks of a recording, that never arrived
    recorded_seconds: float | None = None
    stack_spare_bytes: int | None = None


def playable(path: Path, least_samples: int) -> Pcm:
    """Return a file as the samples that `edgeasc predict` would classify."""
    if probe_audio(path)[0] > MAX_PLAYED_SECONDS:
        raise EdgeascError(
            f"{path} is over an hour, too long for Renode. Cut it, or use `edgeasc predict`."
        )
    audio = load_audio(path)
    pcm = to_int16(audio * overload_gain(float(np.abs(audio).max())))
    return np.pad(pcm, (0, max(least_samples - len(pcm), 0)))


def sampler(dataset: Dataset, scenes: int = 4) -> Pcm:
    """Return test recordings of a few different classes, end to end."""
    clips = {clip.label: clip for clip in dataset.part("test")}
    return np.concatenate([dataset.recording(clip) for clip in list(clips.values())[:scenes]])


def listen(
    export: Export,
    source: str | Pcm,
    *,
    seconds: float | None = None,
    record: Path | None = None,
    on_decision: Callable[[Decision], None] = lambda _: None,
) -> Hearing:
    """Listen on the serial port `source`, or play its samples into Renode's microphone.

    It ends after `seconds`, with the samples, or at Ctrl-C. With `record`, the device sends the
    sound itself, which goes into that new WAV file, and this computer runs the same listener on it.
    """
    board = export.summary.board
    if board.microphone is None:
        raise EdgeascError(
            f"{board.name} has no microphone. Export for nrf52840dk, nano33ble or xiao_nrf52840."
        )
    samples = round((seconds or (MAX_SECONDS if record else 0)) * SAMPLE_RATE)
    if isinstance(source, str):
        port, sound, settle = source, None, SETTLE_BLOCKS
    else:
        samples = min(samples or len(source), len(source))
        port, sound, settle = None, source[:samples].astype("<i2").tobytes(), 0

    hearing = Hearing()
    with ExitStack() as stack:
        wav = stack.enter_context(_new_wav(record)) if record else None
        device = stack.enter_context(connect(export, port, sound=sound))
        if wav:
            blocks = _saved(device.record(samples=samples, settle_blocks=settle), wav)
            decisions = HostClassifier(export.spec).listen(blocks, export.listen)
        else:
            decisions = device.listen(samples=samples, settle_blocks=settle)
        try:
            for decision in decisions:
                hearing.decisions.append(decision)
                on_decision(decision)
        except KeyboardInterrupt:
            with suppress(EdgeascError):
                device.stop()
        hearing.overruns, hearing.lost_messages = device.overruns, device.lost_messages
        hearing.recorded_seconds = wav.tell() / SAMPLE_RATE if wav else None
        hearing.stack_spare_bytes = device.stack_spare
    return hearing


@contextmanager
def _new_wav(path: Path) -> Iterator[wave.Wave_write]:
    """Open a WAV file that is valid after every write, so that no failure loses what it holds."""
    if path.exists():
        raise EdgeascError(f"{path} exists already. Record into a new file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb", buffering=0) as file, wave.open(file, "wb") as wav:
        wav.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        try:
            yield wav
        finally:
            if not wav.tell():
                path.unlink()


def _saved(blocks: Iterator[Pcm], wav: wave.Wave_write) -> Iterator[Pcm]:
    for block in blocks:
        wav.writeframes(block.tobytes())
        yield block
