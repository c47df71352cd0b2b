"""The host's side of the protocol. It is the same for a board and for Renode."""

import errno
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import serial
from numpy.typing import NDArray

from edgeasc.harness.link import POLL_SECONDS, Link, Message, Refusal, RefusedError, SilenceError
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE
from firmware_gen.library.application import listen_digest
from firmware_gen.library.decision import Decision
from firmware_gen.library.settings import ListenSettings
from firmware_gen.library.spec import ClassifierSpec

PROTOCOL_VERSION = 1
BLOCK_SAMPLES = 128
CLIP_ATTEMPTS = 3
NETWORK_SECONDS = 10  # more than any network that can keep up with its microphone

_DECISION = struct.Struct("<IIHBB")


@dataclass(frozen=True)
class Answer:
    """What a device made of one clip. The counts are cycles, or in Renode instructions."""

    features: bytes
    scores: bytes
    frontend_count: int
    network_count: int
    stack_spare: int  # bytes never used since reset


class Device:
    """A board or an emulator that has proved to run the classifier `spec`."""

    def __init__(self, link: Link, spec: ClassifierSpec, listen: ListenSettings) -> None:
        self.link, self._spec, self._listen = link, spec, listen
        self.overruns = 0  # windows and blocks that the device could not keep up with
        self.lost_messages = 0
        self.stack_spare: int | None = None  # known once the microphone has finished
        link.largest_chunk = link.chunk_bytes = 2 * self._greet()

    def labels(self) -> list[str]:
        """Return the class names as the device holds them."""
        numbers = (struct.pack("<I", n) for n in range(len(self._spec.labels)))
        return [self.link.request(Message.LABEL, n).decode(errors="replace") for n in numbers]

    def classify(self, pcm: NDArray[np.int16]) -> Answer:
        """Send a clip and return the result. If the device restarts meanwhile, so does the clip."""
        for _ in range(CLIP_ATTEMPTS):
            try:
                self._send_clip(pcm.astype("<i2").tobytes())
                return self._answer()
            except RefusedError as error:
                if error.reason != Refusal.NO_CLIP:
                    raise
                self._greet()
        raise EdgeascError(
            f"The board restarted during a clip {CLIP_ATTEMPTS} times. Check its power supply."
        )

    def profile(self) -> list[int]:
        """Run the network again on the last clip, and return each layer's count."""
        reply = self.link.request(Message.CLASSIFY, struct.pack("<I", 1), work=NETWORK_SECONDS)
        counts = np.frombuffer(reply[12 + len(self._spec.labels) :], "<u4")
        if not counts.any():
            raise EdgeascError("This firmware was built without profiling. Use `edgeasc flash`.")
        return counts.tolist()

    def listen(self, *, samples: int = 0, settle_blocks: int = 0) -> Iterator[Decision]:
        """Yield the device's decisions on the microphone's next `samples`, or with 0 for ever."""
        spec, listen, heard = self._spec, self._listen, 0
        stride = listen.stride_hops(spec.frontend.hop) * spec.frontend.hop
        patience = (spec.samples + 3 * stride) / SAMPLE_RATE + NETWORK_SECONDS
        for payload in self._hear(Message.LISTEN, samples, settle_blocks, patience):
            window, self.overruns, label, outcome, confidence = _DECISION.unpack_from(payload)
            self.lost_messages = max(0, window - heard - self.overruns)
            heard += 1
            scores = np.frombuffer(payload[_DECISION.size :], np.int8).tolist()
            yield Decision.of(spec, listen, window, outcome, label, confidence, scores)
        windows = 1 + (samples - spec.samples) // stride
        unheard = max(0, windows - heard - self.overruns - self.lost_messages)
        if self.overruns:  # the last windows that it drops have no decision to report them
            self.overruns += unheard
        else:
            self.lost_messages += unheard

    def record(self, *, samples: int = 0, settle_blocks: int = 0) -> Iterator[NDArray[np.int16]]:
        """Yield what the microphone hears. A block that is lost becomes silence, and is counted."""
        done = 0  # samples
        for payload in self._hear(Message.RECORD, samples, settle_blocks, 1):
            start, spoiled = BLOCK_SAMPLES * int.from_bytes(payload[:4], "little"), payload[-1]
            if not spoiled:
                yield from self._silence(start - done)
                yield np.frombuffer(payload[4:-1], "<i2")[: samples - start if samples else None]
                done = start + BLOCK_SAMPLES
        yield from self._silence(samples - done)

    def stop(self) -> None:
        """Turn the microphone off."""
        self._greet()

    def _silence(self, samples: int) -> Iterator[NDArray[np.int16]]:
        if samples > 0:
            self.lost_messages += -(-samples // BLOCK_SAMPLES)
            yield np.zeros(samples, np.int16)

    def _greet(self) -> int:
        """Check what the device runs, and return the most samples that it takes at once."""
        reply = self.link.request(Message.HELLO)
        version = int.from_bytes(reply[:4], "little")
        if version != PROTOCOL_VERSION or len(reply) != 20:
            raise EdgeascError(
                f"The board speaks version {version} of the protocol, and this edgeasc speaks "
                f"version {PROTOCOL_VERSION}. Export and flash again."
            )
        fingerprint, digest, chunk_samples = struct.unpack("<8sII", reply[4:])
        if fingerprint != self._spec.fingerprint:
            raise EdgeascError(
                f"The board runs another model (fingerprint {fingerprint.hex()}) than this run's "
                f"({self._spec.fingerprint.hex()}). Run `edgeasc flash` first."
            )
        if digest != listen_digest(self._listen):
            raise EdgeascError(
                "The board has other [listen] settings than this run. Run `edgeasc flash` first."
            )
        return chunk_samples

    def _send_clip(self, data: bytes) -> None:
        position = 0

        def chunk(size: int) -> bytes:
            return struct.pack("<I", position) + data[2 * position : 2 * position + size]

        self.link.request(Message.BEGIN)
        while 2 * position < len(data):
            reached = int.from_bytes(self.link.request(Message.SAMPLES, chunk), "little")
            if reached <= position:
                raise RefusedError(Message.SAMPLES, Refusal.MALFORMED)
            position = reached

    def _answer(self) -> Answer:
        reply = self.link.request(Message.CLASSIFY, struct.pack("<I", 0), work=NETWORK_SECONDS)
        frontend_count, network_count, stack_spare = struct.unpack("<III", reply[:12])
        if not (frontend_count and network_count):
            raise EdgeascError(
                "The board's cycle counter reads 0, so there is no latency to report. "
                "Detach any debugger and reset the board; in a port of your own, check port_cycles."
            )
        rows, columns = self._spec.frontend.shape(self._spec.samples)
        features = bytearray()

        def span(size: int) -> bytes:
            return struct.pack("<II", len(features), min(size, rows * columns - len(features)))

        while len(features) < rows * columns:
            features += self.link.request(Message.FEATURES, span)
        return Answer(bytes(features), reply[12:], frontend_count, network_count, stack_spare)

    def _hear(self, kind: Message, samples: int, settle: int, patience: float) -> Iterator[bytes]:
        """Start the microphone, and yield the payload of each message until it finishes."""
        try:
            self.link.request(kind, struct.pack("<II", settle, samples))
            while (message := self.link.event(self.link.timeout + patience))[0] != Message.FINISHED:
                if message[0] in (Message.DECISION, Message.SOUND):
                    yield message[1]
        except RefusedError as error:
            if error.reason != Refusal.NO_MICROPHONE:
                raise
            raise EdgeascError("The board has no microphone that its firmware can start.") from None
        except TimeoutError:
            raise SilenceError(
                "The board stopped reporting. Check its cable and power, and try again."
            ) from None
        self.stack_spare = int.from_bytes(message[1], "little")


@contextmanager
def open_link(port: str, baud: int, *, timeout: float, lossless: bool = False) -> Iterator[Link]:
    """Open a serial port, and turn its faults into messages."""
    try:
        with serial.Serial(
            port, baud, timeout=POLL_SECONDS, write_timeout=timeout + 1, exclusive=True
        ) as opened:
            yield Link(opened, timeout=timeout, lossless=lossless)
    except serial.SerialException as error:
        remedies = {
            errno.ENOENT: "Check the cable and the name, such as /dev/ttyACM0.",
            errno.EACCES: "Add yourself to the port's group (often `dialout`) and log in again.",
            errno.EAGAIN: "Close the other program that has it open.",
            errno.EBUSY: "Close the other program that has it open.",
        }
        remedy = remedies.get(error.errno or 0, "Check that it is the board's, and plugged in.")
        raise EdgeascError(
            f"The serial port {port} failed: {error.strerror or error}. {remedy}"
        ) from None
