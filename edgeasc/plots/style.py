"""The look that all figures share. Nothing here needs a display, or changes global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from edgeasc import storage
from firmware_gen.errors import EdgeascError

FORMATS = (".png", ".svg", ".pdf")
INK = "#22262b"
MUTED = "#9aa1a9"
ACCENT = "#009e73"
COLOURS = ("#0072b2", "#d55e00", ACCENT, "#cc79a7", "#e69f00", "#56b4e9")  # Okabe and Ito's
HEAT = "magma"

_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "text.color": INK,
    "text.parse_math": False,  # a label with $ in it stays text
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "xtick.color": INK,
    "ytick.color": INK,
    "legend.frameon": False,
    "figure.constrained_layout.w_pad": 0.08,
    "figure.constrained_layout.h_pad": 0.05,
    "savefig.dpi": 150,
    "svg.hashsalt": "edgeasc",
}


@contextmanager
def drawing(path: Path, *, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of that size in inches, and then save it, whole or not at all."""
    if path.suffix.lower() not in FORMATS:
        raise EdgeascError(f"Cannot draw to {path}. End its name in one of {', '.join(FORMATS)}.")
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        path.parent.mkdir(parents=True, exist_ok=True)
        with storage.replacing(path) as partial:
            figure.savefig(partial)
