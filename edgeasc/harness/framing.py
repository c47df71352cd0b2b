"""Frames on a byte stream: SLIP (RFC 1055) around a body and its CRC-32."""

import zlib

END = b"\xc0"
ESCAPE = b"\xdb"
MAX_FRAME_BYTES = 1 << 17  # more than any message, so a stream without ends cannot fill the memory


def encode(body: bytes) -> bytes:
    """Return `body` as it goes on the wire."""
    checked = body + zlib.crc32(body).to_bytes(4, "little")
    return END + checked.replace(ESCAPE, b"\xdb\xdd").replace(END, b"\xdb\xdc") + END


class Decoder:
    """Cuts a stream, given in any pieces, into bodies."""

    def __init__(self) -> None:
        self._partial = b""

    def feed(self, data: bytes) -> list[bytes | None]:
        """Return the body of each frame that `data` ends, or None for a damaged one."""
        *frames, partial = (self._partial + data).split(END)
        self._partial = partial[-MAX_FRAME_BYTES:]
        return [_body(frame) for frame in frames if frame]


def _body(frame: bytes) -> bytes | None:
    checked = frame.replace(b"\xdb\xdc", END).replace(b"\xdb\xdd", ESCAPE)
    body = checked[:-4]
    return body if body and zlib.crc32(body).to_bytes(4, "little") == checked[-4:] else None
