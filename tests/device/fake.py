"""A serial port with the real firmware behind it, built for this computer, and faults between."""

import ctypes
import functools
from pathlib import Path

import numpy as np

from edgeasc.harness.device import BLOCK_SAMPLES, Device
from edgeasc.harness.link import Link
from firmware_gen.library.application import application_sources
from firmware_gen.library.emit import emit_library
from firmware_gen.library.settings import ListenSettings
from firmware_gen.toolchain import host_library
from tests.library.classifiers import AWKWARD_LABELS, classifier

LISTEN = ListenSettings()


def spec():
    return classifier("log-mel", AWKWARD_LABELS)


@functools.cache
def sources(model):
    port = Path(__file__).with_name("host_port.c")
    library = emit_library(model, LISTEN, cpu="portable")
    return library.files | application_sources(library.name, LISTEN) | {port.name: port.read_text()}


class FakeBoard:
    """`inbound` and `outbound` each get a write's number and bytes, and return what passes."""

    def __init__(self, inbound=None, outbound=None, sound=(), model=None):
        self.firmware = host_library(sources(model or spec()))
        self.inbound = inbound or (lambda _, data: data)
        self.outbound = outbound or (lambda _, data: data)
        self.blocks = iter(np.reshape(sound, (-1, BLOCK_SAMPLES)).astype(np.int16))
        self.blocks_per_read = 1
        self.exchanges, self.pending = 0, b""
        self.set("cycle_step", 1)
        self.set("microphone_fitted", 1)
        self.reset()

    def variable(self, name):
        return ctypes.c_int.in_dll(self.firmware, name)

    def set(self, name, value):
        self.variable(name).value = value

    def reset(self):
        self.firmware.port_microphone_stop()
        self.firmware.app_start()

    def connect(self, expected=None, listen=LISTEN):
        return Device(Link(self, timeout=0.05), expected or spec(), listen)

    @property
    def in_waiting(self):
        return len(self.pending)

    def write(self, data):
        self.exchanges += 1
        data, reply = self.inbound(self.exchanges, data), ctypes.create_string_buffer(1 << 16)
        size = self.firmware.host_exchange(data, ctypes.c_size_t(len(data)), reply)
        self.pending += self.outbound(self.exchanges, reply[:size])

    def read(self, size):
        if not self.pending and self.variable("microphone_on").value:
            for _, block in zip(range(self.blocks_per_read), self.blocks, strict=False):
                self.firmware.host_hear(block.tobytes())
            self.write(b"")
        data, self.pending = self.pending[:size], self.pending[size:]
        return data
