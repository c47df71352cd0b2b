"""The recordings of a corpus, in whichever layout it came."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from edgeasc.data.settings import DataSettings
from edgeasc.data.splits import Partition
from edgeasc.data.tables import Row, plain_name, read_table
from edgeasc.run import MARKER
from firmware_gen.errors import EdgeascError

# Ours and TAU/DCASE's, ESC-50's and UrbanSound8K's.
TABLES = ("meta.csv", "meta/esc50.csv", "metadata/urbansound8k.csv")
# Those that libsndfile cannot read are listed too, so that they are reported and not overlooked.
AUDIO_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3", ".aif"}
    | {".aiff", ".aifc", ".au", ".snd", ".caf", ".sph", ".voc", ".m4a", ".aac", ".wma", ".webm"}
)
_PARTITIONS: dict[str, Partition] = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing", "eval", "evaluate", "evaluation"), "test"),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One recording of a corpus."""

    source: str  # its name within the corpus
    path: Path
    label: str
    group: str
    fold: int | None = None
    given: Partition | None = None  # the partition that the corpus puts it in
    device: str = ""
    row: int | None = None
    problem: str | None = None  # what is wrong with its row or name

    def describe(self, problem: str) -> str:
        """Return a line that locates the recording and says what is wrong with it."""
        return f"{f'row {self.row}: ' if self.row else ''}{self.source or 'the row'} {problem}"


@dataclass(frozen=True)
class Corpus:
    """The recordings that a recipe takes from a source, in order of name."""

    entries: list[Entry]
    settings: DataSettings = field(default_factory=DataSettings)  # as they apply to this layout
    synthetic: bool = False
    dcase: bool = False


def read_corpus(source: str | Path, settings: DataSettings | None = None) -> Corpus:
    """List a folder or a table of clips. No audio is opened. See docs/datasets.md for layouts."""
    source, settings = Path(source), settings or DataSettings()
    if not source.exists():
        raise EdgeascError(f"{source} does not exist. Give a folder of recordings or a table.")
    table = _find_table(source) if source.is_dir() else source
    corpus = _from_table(table) if table else Corpus(list(_from_folders(source)))
    if not corpus.entries:
        raise EdgeascError(
            f"{source} has no labelled recordings. Put them in one folder per class, or list "
            "them in a meta.csv with the columns `filename` and `label`."
        )
    if corpus.dcase:
        own = msgspec.structs.asdict(settings.dcase)
        chosen = {key for key in ("classes", "devices") if getattr(settings, key)}
        changes = {key: own[key] for key in own.keys() - chosen if own[key] is not None}
        settings = msgspec.structs.replace(settings, **changes)
    entries = _select(corpus.entries, "classes", settings.classes, lambda entry: entry.label)
    entries = _select(entries, "devices", settings.devices, lambda entry: entry.device)
    entries = sorted(entries, key=lambda entry: (entry.source, entry.label))
    entries = list(_flag_spellings(_unify_groups(entries)))
    return replace(corpus, entries=entries, settings=settings)


def _find_table(folder: Path) -> Path | None:
    """Find a known table in a folder, or in the one subfolder that an archive unpacks to."""
    inner = _visible(folder, folders=True)
    for root in (folder, *(inner if len(inner) == 1 else ())):
        for name in TABLES:
            pattern = re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", name)
            if found := sorted(root.glob(pattern)):
                return found[0]
    return None


def _from_table(path: Path) -> Corpus:
    table = read_table(path)
    entries = [_from_row(row, path.parent) for row in table.rows]
    dcase = {"scenelabel", "identifier"} <= set(table.header)
    if dcase:
        entries = _with_dcase_split(entries, path.parent / "evaluation_setup")
    flags = {row.cells["synthetic"].casefold() for row in table.rows}
    return Corpus(entries, synthetic=bool(flags - {"", "0", "false", "no"}), dcase=dcase)


def _from_row(row: Row, folder: Path) -> Entry:
    cells = row.cells
    source = cells["filename"] and posixpath.normpath(cells["filename"].replace("\\", "/"))
    fold = re.fullmatch(r"(?:fold\s*)?(\d{1,9})(?:[.,]0*)?", cells["fold"], re.IGNORECASE)
    given = _PARTITIONS.get(cells["partition"].casefold())
    problems = {
        "has no file name": not source,
        "has no label": not cells["label"],
        "has more cells than the header: put quotes round text that holds commas": row.overflows,
        f"has the fold {cells['fold']!r}, which is not a whole number": cells["fold"] and not fold,
        f"has the partition {cells['partition']!r}: write train, validation or test": (
            cells["partition"] and not given
        ),
    }
    number = int(fold[1]) if fold else None
    # ESC-50 and UrbanSound8K list bare names, in a table that lies beside the audio folder.
    places = (".", "audio", "../audio", f"../audio/fold{number}")
    paths = (folder / place / source for place in places)
    return Entry(
        source,
        next((path for path in paths if os.access(path, os.F_OK)), folder / source),
        plain_name(cells["label"]),
        plain_name(cells["group"]) or source,
        number,
        given,
        cells["device"],
        row.number,
        next((problem for problem, found in problems.items() if found), None),
    )


def _with_dcase_split(entries: list[Entry], folder: Path) -> list[Entry]:
    """Apply the official lists, if present. A file that they omit is not used."""
    given: dict[str, Partition] = {}
    for name in ("train", "test", "evaluate"):
        for path in folder.glob(f"fold1_{name}.*"):
            lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
            given |= {line.split()[0]: _PARTITIONS[name] for line in lines if line.strip()}
    return [replace(e, given=given.get(e.source, "unused")) for e in entries] if given else entries


def _from_folders(root: Path) -> Iterator[Entry]:
    """List `[PARTITION/]CLASS/[GROUP/]FILE`."""
    names = {path: path.relative_to(root).as_posix() for path in _audio_files(root, frozenset())}
    top = {_PARTITIONS.get(name.split("/")[0].casefold()) for name in names.values() if "/" in name}
    if not top:
        return
    split = None not in top or len(top - {None}) > 1  # among other folders, "train" is a class
    for path, name in names.items():
        source = os.fsencode(name).decode(errors="replace")
        folders = source.split("/")[:-1]
        given = _PARTITIONS.get(folders.pop(0).casefold()) if split and folders else None
        label = plain_name(folders[0]) if folders else ""
        group = plain_name(folders[1]) if len(folders) > 1 else source
        problem = None if label else "has no label: move it into its class's folder"
        if split and not given:
            problem = "is outside the train, validation and test folders: move it into one"
        yield Entry(source, path, label, group, given=given, problem=problem)


def _audio_files(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # a link to a parent
        return
    yield from (p for p in _visible(folder, folders=False) if p.suffix.lower() in AUDIO_SUFFIXES)
    for inner in _visible(folder, folders=True):
        yield from _audio_files(inner, above | {real})


def _visible(folder: Path, *, folders: bool) -> list[Path]:
    """List a folder's files or subfolders, without hidden ones, archive debris and runs."""
    return sorted(
        path
        for path in folder.iterdir()
        if not path.name.startswith((".", "__MACOSX"))
        and path.is_dir() == folders
        and not (folders and (path / MARKER).exists())
    )


def _select(
    entries: list[Entry], key: str, wanted: Sequence[str], value: Callable[[Entry], str]
) -> list[Entry]:
    """Keep the entries that a recipe's filter names in any case, and those too faulty to tell."""
    present, names = {value(entry) for entry in entries}, {plain_name(w).casefold() for w in wanted}
    if missing := names - {name.casefold() for name in present}:
        raise EdgeascError(
            f"The choice of {key} (a recipe's `data.{key}`) names {', '.join(sorted(missing))}, "
            "but the corpus has "
            f"{', '.join(sorted(present - {''})) or f'no {key}'}. Correct it."
        )
    return [e for e in entries if not names or value(e).casefold() in names or not e.label]


def _unify_groups(entries: list[Entry]) -> list[Entry]:
    """Make one group of Oslo and oslo, or of 12 and 12.0: joining groups can never leak."""
    first: dict[str, str] = {}
    names = (re.sub(r"^(\d+)\.0+$", r"\1", entry.group) for entry in entries)
    return [
        replace(entry, group=first.setdefault(name.casefold(), name))
        for entry, name in zip(entries, names, strict=True)
    ]


def _flag_spellings(entries: list[Entry]) -> Iterator[Entry]:
    """Mark labels that differ only in case from a commoner one, which is most likely a slip."""
    counts = Counter(entry.label for entry in entries)
    usual = {label.casefold(): label for label, _ in reversed(counts.most_common())}
    for entry in entries:
        other = usual[entry.label.casefold()]
        problem = f"has the label {entry.label!r}, where others have {other!r}: use one spelling"
        yield entry if other == entry.label else replace(entry, problem=entry.problem or problem)
