"""Requests and replies over a serial port that may damage, lose or delay them."""

import time
from collections import deque
from collections.abc import Callable
from enum import IntEnum
from typing import Protocol

from edgeasc.harness import framing
from firmware_gen.errors import EdgeascError

REPLY = 0x80
REFUSAL = 0xFF

ATTEMPTS = 12
SILENT_ATTEMPTS = 3  # once chunks are at their smallest
SMALLEST_CHUNK = 16  # bytes; even if all are escaped, its frame is under 64 bytes
GROW_AFTER = 200  # requests without a fault
POLL_SECONDS = 0.02  # the port's own timeout


class Message(IntEnum):
    """The types of requests, and from 0x40 those that the device sends unasked."""

    HELLO = 1
    LABEL = 2
    BEGIN = 3
    SAMPLES = 4
    CLASSIFY = 5
    FEATURES = 6
    LISTEN = 7
    RECORD = 8
    DECISION = 0x40
    SOUND = 0x41
    FINISHED = 0x42


class Refusal(IntEnum):
    """Why a device did not carry out a request."""

    DAMAGED = 1
    MALFORMED = 2
    NO_CLIP = 3
    NO_MICROPHONE = 4


class RefusedError(EdgeascError):
    """The device understood a request and refused it."""

    def __init__(self, request: Message, reason: int) -> None:
        super().__init__(
            f"The board refused the request {request.name} (code {reason}). "
            "Flash this run's firmware again."
        )
        self.reason = reason


class SilenceError(EdgeascError):
    """Nothing came back in time."""


class Port(Protocol):
    """What the link uses of `serial.Serial`."""

    @property
    def in_waiting(self) -> int: ...
    def read(self, size: int, /) -> bytes: ...
    def write(self, data: bytes, /) -> object: ...


class Link:
    """One request at a time, repeated until it is answered. Faults make the chunks smaller.

    On a `lossless` port, such as an emulator's, silence can only mean that the firmware has hung.
    """

    def __init__(self, port: Port, *, timeout: float, lossless: bool = False) -> None:
        self.timeout, self._lossless = timeout, lossless
        self.retries = 0
        self.largest_chunk = self.chunk_bytes = SMALLEST_CHUNK
        self._port = port
        self._decoder = framing.Decoder()
        self._bodies: deque[bytes | None] = deque()
        self._sequence = self._streak = 0
        self._patience = GROW_AFTER

    def request(
        self, kind: Message, payload: bytes | Callable[[int], bytes] = b"", *, work: float = 0
    ) -> bytes:
        """Return the reply's payload. The device may take `work` seconds over the timeout.

        A `payload` that is a function is called for each attempt with the chunk size in bytes.
        """
        silent = 0
        for _ in range(ATTEMPTS):
            self._sequence = (self._sequence + 1) % 256
            data = payload(self.chunk_bytes) if callable(payload) else payload
            self._port.write(framing.encode(bytes([self._sequence, kind]) + data))
            try:
                if (reply := self._await_reply(kind, self.timeout + work)) is not None:
                    self._note_success()
                    return reply
            except TimeoutError:
                silent += self.chunk_bytes == SMALLEST_CHUNK or not callable(payload)
                if silent == SILENT_ATTEMPTS or self._lossless:
                    raise SilenceError(
                        "The board does not answer. Check the port, the wiring and that this "
                        "run's firmware is flashed, then press reset."
                    ) from None
            self._note_fault()
        raise EdgeascError(
            f"The link damaged {ATTEMPTS} attempts in a row. Check the wiring and the baud rate."
        )

    def event(self, timeout: float) -> tuple[int, bytes]:
        """Return the type and payload of the next whole message that follows the last request."""
        deadline = time.monotonic() + timeout
        while True:
            body = self._next_body(deadline)
            if body and len(body) >= 2 and body[0] == self._sequence:
                return body[1], body[2:]

    def _await_reply(self, kind: Message, timeout: float) -> bytes | None:
        """Return the reply's payload, or None if either side saw a damaged frame."""
        deadline, damaged = time.monotonic() + timeout, False
        while True:
            try:
                body = self._next_body(deadline)
            except TimeoutError:
                if damaged:
                    return None
                raise
            if body is None or body[1:] == bytes([REFUSAL, Refusal.DAMAGED]):
                # Noise can come ahead of a good reply, and a frame cut in two is refused twice.
                deadline, damaged = min(deadline, time.monotonic() + 2 * POLL_SECONDS), True
            elif body[:2] == bytes([self._sequence, kind | REPLY]):
                return body[2:]
            elif body[:-1] == bytes([self._sequence, REFUSAL]):
                raise RefusedError(kind, body[-1])

    def _next_body(self, deadline: float) -> bytes | None:
        while not self._bodies:
            if time.monotonic() > deadline:
                raise TimeoutError
            self._bodies.extend(self._decoder.feed(self._port.read(self._port.in_waiting or 1)))
        return self._bodies.popleft()

    def _note_success(self) -> None:
        self._streak += 1
        if self._streak % self._patience == 0:
            self.chunk_bytes = min(2 * self.chunk_bytes, self.largest_chunk)

    def _note_fault(self) -> None:
        self.retries += 1
        if self._streak and self._streak % self._patience == 0:
            self._patience *= 4  # the larger chunk failed at once, so the link has a limit
        self._streak = 0
        self.chunk_bytes = max(self.chunk_bytes // 4 * 2, SMALLEST_CHUNK)
