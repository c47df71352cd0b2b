"""The three feature images of some clips, side by side, as a network would get them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from edgeasc.dsp.image_settings import IMAGE_KINDS, ImageKind, ImageSettings
from edgeasc.dsp.images import LOG_MEL, MFCC, feature_images
from edgeasc.dsp.scalogram import scale_frequencies
from edgeasc.plots.style import HEAT, drawing
from firmware_gen.frontend.settings import SAMPLE_RATE

_TITLES = {"scalogram": "Scalogram", "log-mel": "Log-mel", "mfcc": "MFCC"}


def plot_features(clips: Sequence[tuple[str, NDArray[np.int16]]], size: int, path: Path) -> None:
    """Draw a row of images for each named clip."""
    with drawing(path, width=11, height=3.6 * len(clips)) as figure:
        rows = figure.subfigures(len(clips), squeeze=False)[:, 0]
        for row, (name, pcm) in zip(rows, clips, strict=True):
            row.suptitle(name, weight="bold")
            for axes, kind in zip(row.subplots(1, len(IMAGE_KINDS)), IMAGE_KINDS, strict=True):
                (image,) = feature_images(pcm[None], ImageSettings(kind, size))
                extent = (0, len(pcm) / SAMPLE_RATE, 0, 1)
                axes.imshow(image.T, HEAT, aspect="auto", origin="lower", extent=extent)
                axes.set(title=_TITLES[kind], xlabel="Time (s)")
                _label_columns(axes, kind)


def _label_columns(axes: Axes, kind: ImageKind) -> None:
    """Mark the vertical axis, on which the columns lie evenly from 0 to 1."""
    ticks: Sequence[int]
    if kind == "mfcc":
        values, ticks = np.arange(1.0, MFCC.coefficients), (1, 4, 8, 12)
    elif kind == "log-mel":
        values = np.array(LOG_MEL.band_edges()[1:-1]) * SAMPLE_RATE / LOG_MEL.fft_size
        ticks = (500, 1000, 2000, 3000)
    else:
        values, ticks = scale_frequencies(), (50, 100, 250, 500, 1000, 2000, 4000)
    heights = np.interp(ticks, values, (np.arange(len(values)) + 0.5) / len(values))
    axes.set_yticks(heights, map(str, ticks))
    axes.set_ylabel("Coefficient" if kind == "mfcc" else "Frequency (Hz)")
