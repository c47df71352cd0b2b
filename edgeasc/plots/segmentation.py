"""The picture of a segmentation: two spectrograms, every method's score, and the cuts."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from msgspec.structs import replace
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgeasc.dsp.reassignment import reassigned_blocks
from edgeasc.dsp.segmentation import Segment, choose, gated, sweep
from edgeasc.dsp.settings import METHODS, SegmentSettings
from edgeasc.dsp.signals import Levelled, Signal, level
from edgeasc.plots.style import ACCENT, COLOURS, HEAT, INK, MUTED, drawing
from firmware_gen.frontend.settings import SAMPLE_RATE

_COLUMNS = 1500  # about one for each pixel; longer recordings are pooled
_MAX_RANGE_DB = 80
_TICKS_HZ = (0, 125, 500, 1000, 2000, 4000, 8000)


def plot_segmentation(signal: Signal, settings: SegmentSettings, path: Path, title: str) -> None:
    """Draw how `settings` cut a 16 kHz signal, beside the choices of the other methods."""
    methods = list(dict.fromkeys((settings.method, *(m for m in METHODS if m != "random"))))
    with drawing(path, width=11, height=5.6 + 0.62 * len(methods)) as figure:
        ratios = [3.6, 3.6, *[1] * len(methods)]
        plain, sharp, *strips = figure.subplots(len(ratios), sharex=True, height_ratios=ratios)
        mesh = _draw_spectrograms(plain, sharp, signal, settings)
        figure.colorbar(
            mesh, ax=[plain, sharp], label="dB from the peak", extend="both", pad=0.01, aspect=35
        )
        cuts, *_ = [
            _draw_scores(strip, signal, replace(settings, method=method), chosen=not number)
            for number, (strip, method) in enumerate(zip(strips, methods, strict=True))
        ]
        for axes in (plain, sharp):
            _mark(axes, cuts, fill=False, edgecolor="#5dffc9", linewidth=1.8)
        strips[0].set_title("Score of the window centred at each time (higher is better)")
        strips[-1].set(xlabel="Time (s)", xlim=(0, len(signal) / SAMPLE_RATE))
        key = [
            Patch(color=ACCENT, alpha=0.25, label="the cut"),
            Patch(color=COLOURS[0], alpha=0.15, label="another method's cut"),
            Line2D(
                [], [], color=INK, marker="o", linestyle="", label="best window, before centring"
            ),
            Line2D([], [], color=MUTED, linestyle=":", label="too quiet to be a candidate"),
        ]
        figure.legend(handles=key, loc="outside lower center", ncols=len(key))
        best = f"{cuts[0].start / SAMPLE_RATE:.2f} to {cuts[0].stop / SAMPLE_RATE:.2f} s"
        more = f" and {len(cuts) - 1} more" if len(cuts) > 1 else ""
        figure.suptitle(f"{title}: {settings.method} cuts {best}{more}", fontsize=12, weight="bold")


def _draw_spectrograms(
    plain: Axes, sharp: Axes, signal: Signal, settings: SegmentSettings
) -> QuadMesh:
    levelled = level(signal, remove_mean=True)
    frames = 1 + len(signal) // settings.hop
    images = [
        10 * np.log10(_pooled(blocks, frames, settings.n_fft // 2 + 1) + 1e-30)
        for blocks in (_plain_blocks(levelled, settings), reassigned_blocks(levelled, settings))
    ]
    # One colour scale, spent on the levels that most cells have.
    peak = max(image.max() for image in images)
    floor = np.clip(np.percentile(images[0], 20) - peak, -_MAX_RANGE_DB, -20)
    top = max(np.percentile(images[0], 99.5) - peak, floor + 20)
    times = (np.linspace(0, frames, len(images[0]) + 1) - 0.5) * settings.hop / SAMPLE_RATE
    hertz = np.maximum(np.arange(images[0].shape[1] + 1) - 0.5, 0) * SAMPLE_RATE / settings.n_fft
    family = "Hermite" if settings.taper == "hermite" else "DPSS"
    titles = "Spectrogram (Hann)", f"Reassigned spectrogram ({settings.tapers} {family} tapers)"
    for axes, image, title in zip((plain, sharp), images, titles, strict=True):
        # Scenes keep most of their structure low down, so the axis gives that more room.
        axes.set_yscale("function", functions=(lambda f: np.sqrt(np.abs(f)), np.square))
        mesh = axes.pcolormesh(
            times, hertz, image.T - peak, cmap=HEAT, vmin=floor, vmax=top, rasterized=True
        )
        axes.set(title=title, ylabel="Frequency (Hz)", yticks=_TICKS_HZ, ylim=(0, SAMPLE_RATE / 2))
    return mesh


def _draw_scores(
    axes: Axes, signal: Signal, settings: SegmentSettings, *, chosen: bool
) -> list[Segment]:
    swept = sweep(signal, settings)
    cuts = choose(swept, settings, len(signal))
    shown = slice(None, None, max(len(swept.score) // (4 * _COLUMNS), 1))
    centres = np.arange(len(swept.score)) * settings.hop + min(settings.samples, len(signal)) / 2
    times, scores = centres[shown] / SAMPLE_RATE, np.ma.masked_invalid(swept.score[shown])
    quiet = ~gated(swept.log_energy, settings.gate)[shown]
    colour = ACCENT if chosen else COLOURS[0]
    axes.plot(times, np.ma.masked_where(~quiet, scores), color=MUTED, linestyle=":", linewidth=1)
    axes.plot(times, np.ma.masked_where(quiet, scores), color=colour, linewidth=1.4)
    for cut in cuts:  # the window that won, from which centring may have moved the cut
        won = np.flatnonzero(swept.score == cut.score)[:1]
        axes.plot(
            centres[won] / SAMPLE_RATE,
            swept.score[won],
            "o",
            color=colour,
            clip_on=False,
            in_layout=False,
        )
    _mark(axes, cuts, color=colour, alpha=0.2 if chosen else 0.1, linewidth=0)
    axes.set_ylabel({"energy": "dBFS", "random": "draw"}.get(settings.method, "bits"))
    axes.locator_params("y", nbins=3)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.tick_params("y", labelsize=7)
    name, weight = (
        settings.method.replace("-unnormalised", "\nas printed"),
        "bold" if chosen else "normal",
    )
    axes.text(
        1.01,
        0.5,
        name,
        transform=axes.transAxes,
        va="center",
        color=INK,
        weight=weight,
        in_layout=False,
    )
    return cuts


def _mark(axes: Axes, cuts: list[Segment], **look: Any) -> None:
    for cut in cuts:
        axes.axvspan(cut.start / SAMPLE_RATE, cut.stop / SAMPLE_RATE, **look)


def _plain_blocks(signal: Levelled, settings: SegmentSettings) -> Iterator[NDArray[np.floating]]:
    length, hop = settings.window_length, settings.hop
    window = np.hanning(length).astype(np.float32)
    frames = 1 + len(signal.signal) // hop
    for first in range(0, frames, _COLUMNS):
        last = min(first + _COLUMNS, frames) - 1
        samples = signal.read(first * hop - length // 2, last * hop - length // 2 + length)
        windowed = sliding_window_view(samples, length)[::hop] * (window / np.linalg.norm(window))
        yield np.abs(np.fft.rfft(windowed, settings.n_fft)) ** 2


def _pooled(blocks: Iterable[NDArray[np.floating]], frames: int, bins: int) -> NDArray[np.float64]:
    """Average consecutive frames into at most `_COLUMNS` rows."""
    size = -(-frames // _COLUMNS)
    image, done = np.zeros((-(-frames // size), bins)), 0
    for block in blocks:
        rows, firsts = np.unique(np.arange(done, done + len(block)) // size, return_index=True)
        image[rows] += np.add.reduceat(block, firsts)
        done += len(block)
    return image / size
