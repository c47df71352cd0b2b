"""The report's line charts. Whatever bears a label is HTML, so that any script shows as text."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edgeasc.evaluation.report.findings import with_interval
from edgeasc.evaluation.report.media import data_address
from edgeasc.evaluation.results import Results
from edgeasc.plots.style import COLOURS, MUTED, drawing


def training_chart(results: Results) -> str:
    """Draw the losses and the validation accuracy against the epoch."""
    curve = results.curve
    epochs = [point.epoch for point in curve]

    def draw(figure: Figure) -> None:
        losses, hits = figure.subplots(1, 2, sharex=True)
        losses.plot(epochs, [point.loss for point in curve], ".-", label="training")
        losses.plot(epochs, [point.validation_loss for point in curve], ".-", label="validation")
        losses.set(title="Loss", xlabel="Epoch", xlim=(0, None), ylim=(0, None))
        losses.legend()
        accuracies = [100 * point.validation_accuracy for point in curve]
        hits.plot(epochs, accuracies, ".-", color=COLOURS[1], clip_on=False)
        title = f"Float accuracy on {_audio(results)}validation clips (%)"
        hits.set(title=title, xlabel="Epoch", ylim=(0, 100))
        for axes in (losses, hits):
            axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            axes.grid(axis="y", alpha=0.25)

    return _svg(draw, width=9.5, height=2.9)


def gain_chart(results: Results) -> str:
    """Draw the accuracy, with its interval, against the gain."""
    gains, clips = [point.gain_db for point in results.gains], len(results.test)
    rates = [with_interval(point.accuracy, clips) for point in results.gains]
    values, lows, highs = 100 * np.array([(rate.value, rate.low, rate.high) for rate in rates]).T

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        axes.fill_between(gains, lows, highs, alpha=0.15, linewidth=0, label="95 % interval")
        axes.plot(gains, values, "o-", clip_on=False)
        axes.axhline(100 / len(results.labels), color=MUTED, linestyle=":", label="chance")
        for gain, value in zip(gains, values, strict=True):
            shift = (0, -14 if value > 85 else 7)
            axes.annotate(
                f"{value:.1f}", (gain, value), shift, textcoords="offset points", ha="center"
            )
        title = f"int8 accuracy on the chosen segments of {_audio(results)}test clips (%)"
        axes.set(title=title, xlabel="Gain (dB)", xticks=gains, ylim=(0, 100))
        axes.grid(axis="y", alpha=0.25)
        figure.legend(loc="outside right upper")

    return _svg(draw, width=9.5, height=2.9)


def _audio(results: Results) -> str:
    return "synthetic " if results.synthetic else ""


def _svg(draw: Callable[[Figure], None], *, width: float, height: float) -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chart.svg"
        with drawing(path, width=width, height=height) as figure:
            draw(figure)
        return data_address("image/svg+xml", path.read_bytes())
