"""What every stored file shares: a version, a digest, and being written whole or not at all."""

import filecmp
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from firmware_gen.errors import EdgeascError

PARTIAL = ".partial-"  # begins the name of a file that is still being written

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which becomes `path` if the block succeeds."""
    partial = path.with_name(f"{PARTIAL}{uuid.uuid4().hex}{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, os.fspath(partial)):
            error.filename = os.fspath(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    """Write a file whole or not at all."""
    with replacing(path) as partial:
        partial.write_bytes(content)


def share(path: Path, twins: Iterable[Path]) -> None:
    """Replace a file by a hard link to the first of `twins` that equals it, to save its space."""
    for twin in twins:
        with suppress(OSError):  # there is no such file, or the file system has no links
            if filecmp.cmp(path, twin, shallow=False):
                with replacing(path) as partial:
                    partial.hardlink_to(twin)
                return


def check_version(found: object, supported: int, *, source: str | Path) -> None:
    """Refuse a file whose format version is not `supported`."""
    if isinstance(found, int) and found > supported:
        raise EdgeascError(
            f"{source} has format version {found}, and this edgeasc reads up to {supported}. "
            "Upgrade edgeasc."
        )
    if found != supported:
        raise EdgeascError(f"{source} has no valid format version: expected {supported}.")


def write_json(path: Path, value: object, *, version: int) -> None:
    """Store a struct, dataclass or dict with its format's version, whole or not at all."""
    document = {"version": version, **msgspec.to_builtins(value)}
    write_bytes(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def read_json(path: Path, kind: type[T], *, version: int) -> T:
    """Load what `write_json` stored, checked against `kind`."""
    try:
        document = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        check_version(document.pop("version", None), version, source=path)
        return msgspec.convert(document, kind)
    except msgspec.DecodeError as error:
        raise EdgeascError(f"{path} is damaged ({error}). Remove it and try again.") from None


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: object) -> str:
    """Return the SHA-256 of a value that JSON can hold, whatever the order of its keys."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()
