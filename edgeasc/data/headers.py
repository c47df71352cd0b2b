"""What libsndfile does not tell: where a WAV's samples are, and whether a length is a guess."""

import io
import re
import struct
import sys
from pathlib import Path
from typing import Any, NamedTuple

# A recorder that writes to a pipe declares about 2 or 4 GiB, and each has its own figure.
_PLACEHOLDERS = (range(0x7FFF_0000 - 64, 0x8000_0000 + 64), range(0xFFFF_0000, 1 << 32))


class DataChunk(NamedTuple):
    """The samples of a WAV file."""

    start: int
    size: int  # in bytes: as declared or, if that is a placeholder, up to the file's end
    unfinished: bool
    byte_order: str  # "<" or ">"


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


def find_data(path: Path) -> DataChunk | None:
    """Locate a WAV's samples. Return None for any other file."""
    with path.open("rb") as file:
        head = file.read(12)
        if head[:4] not in (b"RIFF", b"RIFX") or head[8:] != b"WAVE":
            return None
        order = "<" if head[:4] == b"RIFF" else ">"
        header = struct.Struct(f"{order}4sI")
        while len(raw := file.read(8)) == 8:
            name, size = header.unpack(raw)
            if name == b"data":
                break
            if not size and not _is_name(name):
                return None
            file.seek(size + size % 2, io.SEEK_CUR)
        else:
            return None
        start = file.tell()
        next_name, next_size = header.unpack(file.read(8).ljust(8))
    present = path.stat().st_size - start
    if size == 0:
        unfinished = not (_is_name(next_name) and next_size <= present - 8)
    else:
        unfinished = size > present and any(size in sizes for sizes in _PLACEHOLDERS)
    return DataChunk(start, present if unfinished else size, unfinished, order)


def open_mended(path: Path) -> io.FileIO | None:
    """Open a WAV whose sizes are placeholders as if they were true. Return None for other files."""
    data = find_data(path)
    if not (data and data.unfinished):
        return None
    sizes = {4: data.start + data.size - 8, data.start - 4: data.size}
    number = struct.Struct(f"{data.byte_order}I")
    return _MendedFile(path, {at: number.pack(min(n, 0xFFFF_FFFF)) for at, n in sizes.items()})


def mp3_stated_size(path: Path) -> int | None:
    """Return the file size that an MP3's first frame implies, or None if it states no length."""
    with path.open("rb") as file:
        head = file.read(10)
        tag_bytes = sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
        start = file.seek(10 + tag_bytes if head.startswith(b"ID3") else 0)
        frame = file.read(64)
    if not (counts := re.search(rb"(?:Xing|Info)(.{12})", frame, re.DOTALL)):
        return None
    flags, _frames, size = struct.unpack(">III", counts[1])
    return start + size if flags & 3 == 3 else sys.maxsize  # it may state the frames alone


def _is_name(name: bytes) -> bool:
    return name.replace(b" ", b"").isalnum()
