"""Public corpora, fetched from their publishers and checked."""

import csv
import shutil
import zipfile
from pathlib import Path, PurePosixPath

import filelock
import pooch

from edgeasc.data.tables import write_table
from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings, read_toml, to_settings


class Published(Settings, frozen=True):
    """A corpus as its publisher offers it: zip archives that share one top folder."""

    title: str
    licence: str
    gigabytes: float
    folder: str  # what it is called once here
    url: str
    parts: dict[str, str]  # MD5 by file name under `url`
    esc10_only: bool = False


def published(name: str) -> Published:
    """Return the description of `esc10`, `esc50` or `tau2020`."""
    path = Path(__file__).with_name("published.toml")
    return to_settings(read_toml(path)[name], Published, source=path)


def download(corpus: Published, out: Path, *, mirror: str | None = None) -> Path:
    """Fetch a corpus into its own folder under `out`, which appears only when it is complete.

    Parts that an interrupted call finished are kept. `mirror` replaces the publisher's address.
    """
    target, work = out / corpus.folder, out / f".{corpus.folder}.download"
    work.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(work / "lock"):
        if not target.exists():
            for name, md5 in corpus.parts.items():
                if not (done := work / f"{name}.done").exists():
                    url = f"{(mirror or corpus.url).rstrip('/')}/{name}"
                    _unpack(_fetch(url, md5, work / "archives"), work / "files")
                    done.touch()
                    shutil.rmtree(work / "archives")
            if corpus.esc10_only:
                _keep_esc10(work / "files")
            (work / "files").rename(target)
        shutil.rmtree(work)
    return target


def _fetch(url: str, md5: str, folder: Path) -> Path:
    pooch.get_logger().setLevel("WARNING")
    name = url.rpartition("/")[2]
    try:
        return Path(pooch.retrieve(url, f"md5:{md5}", name, folder, progressbar=True))
    except OSError as error:  # the base of every network error too
        raise EdgeascError(
            f"Could not fetch {url} ({error}). Check the network and the free disk space, and run "
            "the command again: finished parts are kept."
        ) from None
    except ValueError as error:
        raise EdgeascError(
            f"{url} is not the published file, and was discarded. Try again; if the publisher has "
            f"changed it, download and unpack it yourself. Details: {error}"
        ) from None


def _unpack(archive: Path, folder: Path) -> None:
    """Unpack without the archive's top folder. Members only ever become plain files in `folder`."""
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            path = PurePosixPath(member.filename.replace("\\", "/"))
            if path.is_absolute() or ".." in path.parts:
                raise EdgeascError(
                    f"{archive.name} holds {member.filename!r}, which lies outside its folder. "
                    "Get the corpus from its publisher."
                )
            if len(path.parts) > 1 and not member.is_dir():
                member.filename = "/".join(path.parts[1:])
                zipped.extract(member, folder)


def _keep_esc10(folder: Path) -> None:
    table = folder / "meta" / "esc50.csv"
    header, *rows = csv.reader(table.read_text(encoding="utf-8").splitlines())
    name, flag = header.index("filename"), header.index("esc10")
    for row in rows:
        if row[flag] != "True":
            (folder / "audio" / row[name]).unlink(missing_ok=True)
    write_table(table, header, [row for row in rows if row[flag] == "True"])
