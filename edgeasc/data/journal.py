"""What has been cut already, so that a build redoes only what changed and resumes after a kill."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from edgeasc import storage
from edgeasc.data.cutting import CutSettings, Outcome
from edgeasc.run import DATASET, Run
from firmware_gen import __version__

VERSION = 1


def journal_key(path: Path, settings: CutSettings) -> str | None:
    """Identify a file's present state and how it is to be cut. A missing file has no key."""
    try:
        stat = path.stat()
    except (OSError, ValueError):
        return None
    state = (os.fsencode(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return storage.value_digest((VERSION, __version__, state, settings))


class Journal:
    """Outcomes by key. Their files wait in a scratch folder until a dataset takes them over."""

    def __init__(self, run: Run) -> None:
        self._log = run.scratch("cutting") / "journal.jsonl"
        self._waiting = run.scratch("cutting") / "files"
        self._built = run.folder(DATASET)
        self._outcomes: dict[str, Outcome] = {}
        self._places: dict[str, Path] = {}  # the folder that holds each checked file
        for line in self._log.read_bytes().splitlines() if self._log.exists() else ():
            with suppress(msgspec.DecodeError):  # a line that a kill cut short
                key, outcome = msgspec.json.decode(line, type=tuple[str, Outcome])
                self._outcomes[key] = outcome

    def find(self, key: str) -> Outcome | None:
        """Return a key's outcome, if all its files are still intact."""
        outcome = self._outcomes.get(key)
        intact = outcome and all(self._locate(*file) for file in outcome.files.items())
        return outcome if intact else None

    def add(self, key: str, outcome: Outcome, contents: dict[str, bytes]) -> None:
        """Keep a new outcome and its files."""
        for name, content in contents.items():
            path = self._waiting / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # it may be a link to a file of the present dataset
            path.write_bytes(content)
            self._places[name] = self._waiting
        self._outcomes[key] = outcome
        with self._log.open("ab") as log:
            log.write(self._line(key))

    def deliver(self, names: Iterable[str], folder: Path) -> None:
        """Put files of outcomes that were found or added into a dataset's folder."""
        for name in names:
            source, target = self._places[name] / name, folder / name
            target.parent.mkdir(exist_ok=True)
            try:
                target.hardlink_to(source)
            except OSError:  # the file system has no links
                shutil.copyfile(source, target)

    def settle(self, keys: Iterable[str]) -> None:
        """Forget all but `keys`, whose files the dataset now has."""
        storage.write_bytes(self._log, b"".join(map(self._line, keys)))
        shutil.rmtree(self._waiting, ignore_errors=True)

    def _line(self, key: str) -> bytes:
        return b"\n" + msgspec.json.encode((key, self._outcomes[key]))

    def _locate(self, name: str, digest: str) -> bool:
        for folder in (self._waiting, self._built):
            if (folder / name).is_file() and storage.file_digest(folder / name) == digest:
                self._places[name] = folder
                return True
        return False
