"""From a folder of recordings to a tested acoustic scene classifier on a Cortex-M board."""

import importlib
from typing import TYPE_CHECKING

from firmware_gen import __version__
from firmware_gen.errors import EdgeascError

if TYPE_CHECKING:
    from edgeasc.data.audio import load_audio
    from edgeasc.dsp.reassignment import reassigned_spectrogram
    from edgeasc.dsp.scalogram import scalogram
    from edgeasc.dsp.segmentation import best_segment

__all__ = [
    "EdgeascError",
    "__version__",
    "best_segment",
    "load_audio",
    "reassigned_spectrogram",
    "scalogram",
]

# Loaded on first use, so that a command pays only for the libraries that it needs.
_MODULES = {
    "best_segment": "edgeasc.dsp.segmentation",
    "load_audio": "edgeasc.data.audio",
    "reassigned_spectrogram": "edgeasc.dsp.reassignment",
    "scalogram": "edgeasc.dsp.scalogram",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'edgeasc' has no attribute {name!r}")
    return getattr(importlib.import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
