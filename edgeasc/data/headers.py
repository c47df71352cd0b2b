"""Files whose header does not give their length, as a pipe or a stopped recorder leaves them."""

import io
import struct
from pathlib import Path
from typing import Any

# A recorder that writes to a pipe declares about 2 or 4 GiB, and each has its own figure.
_PLACEHOLDERS = (range(0x7FFF_0000 - 64, 0x8000_0000 + 64), range(0xFFFF_0000, 1 << 32))


class _MendedFile(io.FileIO):
    """A file read as if some of its bytes were others. The file itself is not changed."""

    def __init__(self, path: Path, patches: dict[int, bytes]) -> None:
        super().__init__(path)
        self._patches = {at + i: byte for at, new in patches.items() for i, byte in enumerate(new)}

    def readinto(self, buffer: Any, /) -> int:
        start = self.tell()
        count = super().readinto(buffer) or 0
        for at, byte in self._patches.items():
            if start <= at < start + count:
                memoryview(buffer)[at - start] = byte
        return count


def open_mended(path: Path) -> io.FileIO | None:
    """Open a WAV whose data size is a placeholder, with its true sizes. Return None for others."""
    total = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(12)
        if head[:4] not in (b"RIFF", b"RIFX") or head[8:] != b"WAVE":
            return None
        number = struct.Struct("<I" if head[:4] == b"RIFF" else ">I")
        while len(chunk := file.read(8)) == 8 and chunk[:4] != b"data":
            (size,) = number.unpack(chunk[4:])
            if not size and not _is_name(chunk[:4]):
                return None
            file.seek(size + size % 2, io.SEEK_CUR)
        if len(chunk) < 8:
            return None
        start, (declared,), following = file.tell(), number.unpack(chunk[4:]), file.read(8)
    present = total - start
    if declared == 0:
        is_chunk = len(following) == 8 and _is_name(following[:4])
        unfinished = not (is_chunk and number.unpack(following[4:])[0] <= present - 8)
    else:
        unfinished = declared > present and any(declared in sizes for sizes in _PLACEHOLDERS)
    if not unfinished:
        return None
    sizes = {4: total - 8, start - 4: present}
    return _MendedFile(path, {at: number.pack(min(n, 0xFFFF_FFFF)) for at, n in sizes.items()})


def mp3_states_length(path: Path) -> bool:
    """Tell whether an MP3's first frame, after any ID3 tag, holds a frame count."""
    with path.open("rb") as file:
        head = file.read(10)
        tag_bytes = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
        file.seek(10 + tag_bytes if head.startswith(b"ID3") else 0)
        frame = file.read(64)
    return b"Xing" in frame or b"Info" in frame


def _is_name(name: bytes) -> bool:
    return name.replace(b" ", b"").isalnum()
