"""Feature images: a scalogram, log-mel spectrogram or MFCCs, resized for an image network."""

import msgspec
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgeasc.dsp.image_settings import ImageKind, ImageSettings
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.settings import SAMPLE_RATE, FrontendSettings

HOP = 250  # samples, so that all three kinds have 64 frames a second
LONGEST_SECONDS = 120
RANGE_DB = 80  # kept below an image's loudest cell
LOG_MEL = FrontendSettings(
    features="log-mel",
    window="hamming",
    window_length=1024,
    hop=HOP,
    fft_size=1024,
    remove_dc=True,
    floor_db=-130.0,
    bands=20,
    low_hz=300.0,
    high_hz=3700.0,
)
MFCC = msgspec.structs.replace(LOG_MEL, features="mfcc", coefficients=13)


def feature_images(pcm: NDArray[np.int16], settings: ImageSettings) -> NDArray[np.float32]:
    """Map clips (n, samples) to images (n, size, size), each of zero mean and unit variance.

    Time runs down the rows. The resize is bicubic, with antialiasing.
    """
    assert settings.kind is not None
    check_length(pcm.shape[1])
    images = np.empty((len(pcm), settings.size, settings.size), np.float32)
    for image, clip in zip(images, pcm, strict=True):
        matrix = Image.fromarray(_matrix(clip, settings.kind))
        image[:] = np.asarray(matrix.resize(image.shape, Image.Resampling.BICUBIC))
        image -= image.mean()
        image /= max(image.std(), 0.01)  # dB; a flat image stays flat
    return images


def check_length(samples: int) -> None:
    """Refuse a clip that is too short or too long to become an image."""
    if not LOG_MEL.window_length <= samples <= LONGEST_SECONDS * SAMPLE_RATE:
        raise EdgeascError(
            f"A feature image is made from {LOG_MEL.window_length / SAMPLE_RATE} to "
            f"{LONGEST_SECONDS} s of audio, not {samples / SAMPLE_RATE:g} s. "
            "Use clips of such a length."
        )


def _matrix(clip: NDArray[np.int16], kind: ImageKind) -> NDArray[np.float32]:
    if kind == "mfcc":
        # The paper's twelve coefficients start at the first: the zeroth is the frame's level.
        return HostFrontend(MFCC, len(clip))(clip[None])[0, :, 1:]
    if kind == "log-mel":
        decibels = HostFrontend(LOG_MEL, len(clip))(clip[None])[0]
    else:
        from edgeasc.dsp.scalogram import scalogram  # the other kinds need not load Numba

        centred = clip - clip.mean(dtype=np.float32)
        magnitude = scalogram(centred, sample_rate=SAMPLE_RATE, frames=len(clip) // HOP)
        decibels = 20 * np.log10(magnitude + 1e-3)
    return np.maximum(decibels, decibels.max() - RANGE_DB)
