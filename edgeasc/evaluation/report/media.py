"""Sounds and pictures small enough to embed, as `data:` addresses."""

import base64
import io
from dataclasses import dataclass

import matplotlib
import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image
from scipy import signal

from edgeasc.data.audio import FULL_SCALE
from edgeasc.data.dataset import Clip, Dataset
from edgeasc.plots.style import HEAT
from firmware_gen.frontend.settings import SAMPLE_RATE

MAX_PLAYED_SECONDS = 6
_PLAYED_PEAK = 0.5  # scenes are often too quiet to hear as they are
_WIDTH, _HEIGHT = 400, 112
_FRAME = 512
_RANGE_DB = 70


@dataclass(frozen=True)
class Cut:
    """A clip within the recording that the dataset kept of its source."""

    clip: Clip
    picture: str  # of the whole recording
    sound: str | None  # of the clip alone
    recording_seconds: float
    left: float  # the shares of the picture's width before the clip, and in it
    width: float
    start_seconds: float  # in the source
    stop_seconds: float
    peak_dbfs: float


def data_address(media_type: str, content: bytes) -> str:
    """Return an address that holds `content` itself."""
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def show_cut(dataset: Dataset, clip: Clip, *, audio: bool) -> Cut:
    """Draw a clip's recording and, with `audio`, encode the clip."""
    recording, (pcm,) = dataset.recording(clip), dataset.pcm([clip])
    peak = max(float(np.abs(pcm.astype(np.float32)).max()), 1.0)
    return Cut(
        clip=clip,
        picture=_spectrogram(recording),
        sound=_mp3(pcm, _PLAYED_PEAK / peak) if audio else None,
        recording_seconds=len(recording) / SAMPLE_RATE,
        left=clip.position / len(recording),
        width=len(pcm) / len(recording),
        start_seconds=clip.offset / SAMPLE_RATE,
        stop_seconds=(clip.offset + len(pcm)) / SAMPLE_RATE,
        peak_dbfs=float(20 * np.log10(peak / FULL_SCALE)),
    )


def _mp3(pcm: NDArray[np.int16], gain: float) -> str:
    """Encode a clip or, of a long one, the stretch round its peak."""
    most = MAX_PLAYED_SECONDS * SAMPLE_RATE
    start = np.clip(np.abs(pcm.astype(np.int32)).argmax() - most // 2, 0, max(len(pcm) - most, 0))
    file = io.BytesIO()
    soundfile.write(file, pcm[start : start + most] * gain, SAMPLE_RATE, format="MP3")
    return data_address("audio/mpeg", file.getvalue())


def _spectrogram(pcm: NDArray[np.int16]) -> str:
    """Draw 0 to 8 kHz on a square-root scale, since scenes keep most of their structure low."""
    samples = np.pad(pcm.astype(np.float32), _FRAME // 2, mode="reflect")
    hop = int(np.clip(len(pcm) // _WIDTH, 1, _FRAME // 2))
    power = signal.spectrogram(samples, window="hann", nperseg=_FRAME, noverlap=_FRAME - hop)[2]
    pooled = np.asarray(Image.fromarray(power).resize((_WIDTH, len(power)), Image.Resampling.BOX))
    rows = np.rint(np.linspace(1, 0, _HEIGHT) ** 2 * (len(power) - 1)).astype(int)
    decibels = 10 * np.log10(pooled[rows] + 1e-3)
    shades = 1 + (decibels - max(decibels.max(), 0)) / _RANGE_DB
    colours = matplotlib.colormaps[HEAT](shades, bytes=True)[..., :3]
    file = io.BytesIO()
    Image.fromarray(colours).save(file, "JPEG", quality=70)
    return data_address("image/jpeg", file.getvalue())
