"""Audio files of any format, rate and channel count, as 16 kHz mono."""

import io
import os
import re
import tempfile
import wave
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike, NDArray

from edgeasc.data.headers import find_data, mp3_stated_size, open_mended
from edgeasc.data.settings import Channels
from edgeasc.dsp.signals import Signal
from firmware_gen.cache import cache_folder
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE

FULL_SCALE = 32768
MIN_RATE = 1000
_BLOCK_VALUES = 1 << 17  # decoded at a time: few enough to stay in cache
_OFFSET_FRAMES = 1 << 15  # every block has this many, so copies with more channels resample alike
_MEMORY_SAMPLES = 1 << 22  # a longer recording (over 4 minutes) waits on disk
_UNKNOWN_LENGTH = 1 << 62
_OVERLOAD = 2.0  # lossy codecs and resampling overshoot full scale, but by less than this

# libsndfile reads a cut-off file without complaint, but for a line in its log.
_SHORT_CHUNK = re.compile(
    r"^ *(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)", re.MULTILINE
)
_HALF_OGG_PAGE = ("lacks an end-of-stream bit", "Junk after the last page")
_CUT_OFF = "is truncated: it ends before its header says. Copy or export it again"


class AudioError(EdgeascError):
    """A file that cannot be used as audio. Its arguments are the path and what is wrong."""

    def __str__(self) -> str:
        return f"{self.args[0]} {self.reason}."

    @property
    def reason(self) -> str:
        """What is wrong, as a phrase that follows the file's name."""
        return str(self.args[1])


class _Stream(soundfile.SoundFile):
    """A file that is read straight through.

    soundfile otherwise seeks after every read, which corrupts MP3 audio and fails on FLAC of
    unknown length.
    """

    def seekable(self) -> bool:
        return False


def load_audio(path: str | Path, *, channels: Channels = "average") -> NDArray[np.float32]:
    """Return a file's audio as float32, mono, 16 kHz, with full scale at 1.0.

    Channels are averaged, or with "concatenate" laid end to end. Raises `AudioError`.
    """
    return np.concatenate(list(stream_audio(path, channels=channels)))


def to_int16(x: ArrayLike) -> NDArray[np.int16]:
    """Round audio with full scale at 1.0 to 16-bit PCM, saturating."""
    scaled = np.clip(x, -1.0, (FULL_SCALE - 1) / FULL_SCALE) * FULL_SCALE
    return np.rint(scaled).astype(np.int16)


def overload_gain(peak: float) -> float:
    """Return the gain that fits float audio into 16 bits: 1, unless it is far beyond full scale."""
    return 1 / peak if peak > _OVERLOAD else 1.0


def wav_bytes(pcm: NDArray[np.int16]) -> bytes:
    """Return 16 kHz mono PCM as a plain WAV file."""
    file = io.BytesIO()
    with wave.open(file, "wb") as out:
        out.setparams((1, 2, SAMPLE_RATE, len(pcm), "NONE", ""))
        out.writeframes(pcm.tobytes())
    return file.getvalue()


def read_pcm(path: Path) -> NDArray[np.int16]:
    """Read a file made by `wav_bytes`."""
    with path.open("rb") as file, wave.open(file, "rb") as source:
        return np.frombuffer(bytearray(source.readframes(source.getnframes())), np.int16)


def probe_audio(path: Path) -> tuple[float, int]:
    """Return a file's seconds and channels. It is decoded only if it does not state its length."""
    with _opened(path) as file:
        stated = file.frames < _UNKNOWN_LENGTH
        frames = file.frames if stated else sum(map(len, _decoded(path, file)))
        if frames * SAMPLE_RATE < file.samplerate:
            raise AudioError(path, "holds no audio")
        if file.format == "MP3":
            _check_mp3(path, file)
        elif stated and not _reaches_end(file):
            raise AudioError(path, _CUT_OFF)
        return frames / file.samplerate, file.channels


def stream_audio(
    path: str | Path, *, channels: Channels = "average"
) -> Iterator[NDArray[np.float32]]:
    """Yield what `load_audio` returns, in blocks of bounded size."""
    path = Path(path)
    count = probe_audio(path)[1]
    for channel in range(count) if channels == "concatenate" else [None]:
        with _opened(path) as file:
            mono = (_mixed(frames, channel) for frames in _decoded(path, file))
            for block in _resampled(mono, file.samplerate):
                if not np.isfinite(block).all():
                    raise AudioError(path, "holds NaN or infinite samples. Export it again")
                yield block


@contextmanager
def open_recording(path: str | Path, *, channels: Channels = "average") -> Iterator[Signal]:
    """Yield what `load_audio` returns as something to slice, in bounded memory."""
    stream = stream_audio(path, channels=channels)
    head, length = [], 0
    for block in stream:
        head.append(block)
        length += len(block)
        if length > _MEMORY_SAMPLES:
            break
    else:
        yield np.concatenate(head)
        return
    with tempfile.TemporaryFile(dir=cache_folder("spool")) as file:  # /tmp may itself be memory
        file.writelines(block.tobytes() for part in (head, stream) for block in part)
        head.clear()
        yield _Spooled(file)


class _Spooled:
    """float32 samples in a file. They are read, not mapped, so they never count as memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._length = file, file.tell() // 4

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, span: slice, /) -> NDArray[np.float32]:
        start, stop, _ = span.indices(self._length)
        self._file.seek(4 * start)
        return np.frombuffer(self._file.read(4 * max(stop - start, 0)), np.float32)


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    if not path.is_file():
        raise AudioError(path, "is not a file" if path.exists() else "does not exist")
    with ExitStack() as stack:
        try:
            mended = open_mended(path)
            source = stack.enter_context(mended) if mended else os.fsencode(path)
            file = stack.enter_context(_Stream(source))
        except OSError as error:
            raise AudioError(path, f"cannot be read: {error.strerror}") from None
        except (soundfile.LibsndfileError, TypeError) as error:  # TypeError: a headerless .raw
            cause = str(getattr(error, "error_string", "no header")).rstrip(".")
            raise AudioError(
                path,
                f"is not audio that libsndfile reads ({cause}). "
                "Convert it to FLAC, or to WAV of up to 32 bits",
            ) from None
        _check_header(path, file)
        try:
            yield file
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise AudioError(path, f"is damaged ({cause}). Copy or export it again") from None


def _check_header(path: Path, file: soundfile.SoundFile) -> None:
    sizes = [map(int, pair) for pair in _SHORT_CHUNK.findall(file.extra_info)]
    half_page = all(line in file.extra_info for line in _HALF_OGG_PAGE)
    if half_page or any(declared > present + 8 for declared, present in sizes):
        raise AudioError(path, _CUT_OFF)
    if file.samplerate < MIN_RATE:
        raise AudioError(path, f"is sampled at {file.samplerate} Hz, below the {MIN_RATE} Hz limit")


def _reaches_end(file: soundfile.SoundFile) -> bool:
    """Tell whether the last sample that a file declares can be read."""
    if not soundfile.SoundFile.seekable(file):
        return True
    try:
        file.seek(file.frames - 1)
        return len(file.read(1)) == 1
    except soundfile.LibsndfileError:
        return False


def _check_mp3(path: Path, file: soundfile.SoundFile) -> None:
    """Seek only in a file that looks short, since the decoder prints false alarms after a seek."""
    size = mp3_stated_size(path)
    if size is None:
        _check_estimate(path)
    elif path.stat().st_size < size and not _reaches_end(file):
        raise AudioError(path, _CUT_OFF)


def _check_estimate(path: Path) -> None:
    """Refuse an MP3 that is longer than libsndfile guesses, since it stops at its guess."""
    with path.open("rb") as raw, _Stream(raw) as file:
        if _reaches_end(file) and raw.tell() < 0.95 * path.stat().st_size - 4096:
            raise AudioError(
                path, "is a variable-rate MP3 that does not state its length. Convert it to FLAC"
            )


def _decoded(path: Path, file: soundfile.SoundFile) -> Iterator[NDArray[np.float32]]:
    """Yield blocks of shape (frames, channels). Each is valid until the next."""
    size = max(_BLOCK_VALUES // file.channels, _OFFSET_FRAMES)
    buffer = np.empty((size, file.channels), np.float32)
    data = find_data(path) if file.subtype == "PCM_24" else None
    if data and data.byte_order == "<" and data.size == 3 * file.channels * file.frames:
        yield from _decoded_24_bit(path, data.start, file.frames, buffer)
    else:
        while len(frames := file.read(out=buffer)):
            yield frames


def _decoded_24_bit(
    path: Path, start: int, count: int, buffer: NDArray[np.float32]
) -> Iterator[NDArray[np.float32]]:
    """Decode the format of most scene corpora, on which libsndfile costs more than the transform.

    Each sample is read as an int32 whose low byte belongs to the sample before.
    """
    raw = np.zeros(1 + 3 * buffer.size, np.uint8)
    words: NDArray[np.int32] = np.ndarray(buffer.size, "<i4", raw, strides=(3,))
    with path.open("rb") as file:
        file.seek(start)
        for done in range(0, count, len(buffer)):
            if not file.readinto(raw[1:].data):
                raise AudioError(path, _CUT_OFF)
            buffer.ravel()[:] = words >> 8
            buffer *= 2.0**-23
            yield buffer[: count - done]


def _mixed(frames: NDArray[np.float32], channel: int | None) -> NDArray[np.float32]:
    """Return one channel, or the mean of all, far faster than `mean` along so short an axis."""
    first, *others = frames.T if channel is None else [frames[:, channel]]
    share = np.float32(1 / (1 + len(others)))
    mono = first * share
    with np.errstate(invalid="ignore"):
        for other in others:
            mono += other * share
    return mono


def _resampled(blocks: Iterator[NDArray[np.float32]], rate: int) -> Iterator[NDArray[np.float32]]:
    if rate == SAMPLE_RATE:
        yield from blocks
        return
    resampler = soxr.ResampleStream(rate, SAMPLE_RATE, 1)
    # The resampler takes silence to lie beyond the ends, where a DC offset would ring as a click.
    offset = None
    for block in blocks:
        with np.errstate(invalid="ignore", over="ignore"):
            if offset is None:
                offset = np.float32(block[:_OFFSET_FRAMES].mean(dtype=np.float64))
            resampled = resampler.resample_chunk(block - offset) + offset
        yield resampled
    yield resampler.resample_chunk(np.empty(0, np.float32), last=True) + (offset or 0)
