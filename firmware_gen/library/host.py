"""A classifier on this computer, with the board's results byte for byte."""

import ctypes
import functools
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.host import HostModel
from firmware_gen.ctext import read_c
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.library.decision import Decision
from firmware_gen.library.emit import emit_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec
from firmware_gen.toolchain import host_library


class HostClassifier:
    """Runs a classifier on batches of clips, or continuously over a recording."""

    def __init__(self, spec: ClassifierSpec) -> None:
        self.spec = spec
        self._libraries: dict[ListenSettings, ctypes.CDLL] = {}

    def features(self, pcm: NDArray[np.int16]) -> NDArray[np.int8]:
        """Map clips, shaped (n, samples), to the network's inputs, shaped (n, rows, columns)."""
        into = self._network.input
        return self._frontend.quantized(
            pcm, self.spec.normalisation, scale=into.scale, zero_point=into.zero_point
        )

    def scores(self, features: NDArray[np.int8]) -> NDArray[np.int8]:
        """Run the network. A class's probability is `(score + 128) / 256`."""
        return self._network(features.reshape(len(features), *self._network.input.shape[1:]))

    def listen(
        self, blocks: Iterable[NDArray[np.int16]], settings: ListenSettings
    ) -> Iterator[Decision]:
        """Feed the exported library's listener with blocks of any size, and yield its decisions."""
        library = self._library(settings)
        listener, arena = (_memory(library, part) for part in ("listener", "arena"))
        made = _decision_struct(len(self.spec.labels))
        library.scene_listener_start(listener)
        for block in blocks:
            pcm = np.ascontiguousarray(block.astype(np.int16, casting="equiv", copy=False))
            samples, count = ctypes.c_void_p(pcm.ctypes.data), ctypes.c_size_t(pcm.size)
            arguments = [ctypes.byref(a) for a in (listener, samples, count, arena, made)]
            while library.scene_listen(*arguments):
                fields = made.window, made.outcome, made.label, made.confidence, made.scores
                yield Decision.of(self.spec, settings, *fields)

    @functools.cached_property
    def _frontend(self) -> HostFrontend:
        return HostFrontend(self.spec.frontend, self.spec.samples)

    @functools.cached_property
    def _network(self) -> HostModel:
        return HostModel(self.spec.model)

    def _library(self, settings: ListenSettings) -> ctypes.CDLL:
        if settings not in self._libraries:
            files = emit_library(self.spec, settings, cpu="portable", name="scene").files
            library = host_library(files | {"host.c": read_c("library/host.c")})
            library.scene_listen.restype = ctypes.c_bool
            self._libraries[settings] = library
        return self._libraries[settings]


def _memory(library: ctypes.CDLL, part: str) -> "ctypes.Array[ctypes.c_uint64]":
    size = ctypes.c_size_t.in_dll(library, f"host_{part}_bytes").value
    return (ctypes.c_uint64 * (size // 8 + 1))()


def _decision_struct(classes: int) -> ctypes.Structure:
    class SceneDecision(ctypes.Structure):
        _fields_ = (
            ("window", ctypes.c_uint32),
            ("missed", ctypes.c_uint32),
            ("label", ctypes.c_uint16),
            ("outcome", ctypes.c_uint8),
            ("confidence", ctypes.c_uint8),
            ("scores", ctypes.c_int8 * classes),
        )

    return SceneDecision()
