"""The recordings of a corpus, in whichever layout it came."""

import functools
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from edgeasc.data.dataset import INDEX, MANIFEST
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
_FOLD_FOLDER = re.compile(r"fold[ _-]?(\d{1,9})", re.IGNORECASE)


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


def read_corpus(
    source: str | Path, settings: DataSettings | None = None, *, loose: bool = False
) -> Corpus:
    """List a folder or a table of clips. No audio is opened. See docs/datasets.md for layouts.

    With `loose`, a file that is in no class's folder is labelled by its own name.
    """
    source, settings = Path(source), settings or DataSettings()
    if not source.exists():
        raise EdgeascError(f"{source} does not exist. Give a folder of recordings or a table.")
    table = _find_table(source) if source.is_dir() else source
    corpus = _from_table(table) if table else Corpus(list(_from_folders(source, loose)))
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
    if (folder / INDEX).exists() and (folder / MANIFEST).exists():  # another run's dataset
        return folder / MANIFEST
    inner = _visible(folder, folders=True)
    for root in (folder, *(inner if len(inner) == 1 else ())):
        for name in TABLES:
            pattern = re.sub("[a-z]", lambda m: f"[{m[0]}{m[0].upper()}]", name)
            if found := sorted(root.glob(pattern)):
                return found[0]
    return None


def _from_table(path: Path) -> Corpus:
    table = read_table(path)
    finder = _Finder(path.parent)
    entries = [_from_row(row, finder) for row in table.rows]
    dcase = {"scenelabel", "identifier"} <= set(table.header)
    if dcase:
        entries = _with_dcase_split(entries, path.parent / "evaluation_setup")
    flags = {row.cells["synthetic"].casefold() for row in table.rows}
    return Corpus(entries, synthetic=bool(flags - {"", "0", "false", "no"}), dcase=dcase)


class _Finder:
    """Finds a table's files as Windows and macOS do, whatever their case or spelling of accents."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._listing = functools.cache(self._list)

    def find(self, source: str, places: Sequence[str]) -> Path:
        """Return the file in the first place that has it, or else where it should have been."""
        paths = [self._folder / place / source for place in places]
        exact = (path for path in paths if os.path.lexists(path))
        return next(exact, None) or next(filter(None, map(self._respelled, paths)), paths[0])

    def _respelled(self, path: Path) -> Path | None:
        if os.path.lexists(path):
            return path
        folder = self._respelled(path.parent)
        alike = self._listing(folder).get(plain_name(path.name).casefold(), []) if folder else []
        return alike[0] if len(alike) == 1 else None

    @staticmethod
    def _list(folder: Path) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        with suppress(OSError):
            for path in folder.iterdir():
                paths[plain_name(path.name).casefold()].append(path)
        return paths


def _from_row(row: Row, finder: _Finder) -> Entry:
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
    places = (".", "audio", "../audio", f"../audio/fold{number}", f"./{cells['label']}")
    return Entry(
        source,
        finder.find(source, places),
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
            given |= {re.split(r"[\s,;]", line.strip())[0]: _PARTITIONS[name] for line in lines}
    return [replace(e, given=given.get(e.source, "unused")) for e in entries] if given else entries


def _from_folders(root: Path, loose: bool) -> Iterator[Entry]:
    """List `CLASS/[GROUP/]FILE`, where a partition or a fold may come before or after CLASS."""
    sources = {
        path: os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
        for path in _audio_files(root, frozenset())
    }
    nests = {tuple(source.split("/")[:-1]) for source in sources.values()}
    if not (loose or any(nests)):
        return
    depth = _split_depth(nests)
    for path, source in sources.items():
        folders = source.split("/")[:-1]
        side = folders.pop(depth) if depth is not None and depth < len(folders) else ""
        fold, given = _side(side)
        own_name = posixpath.splitext(posixpath.basename(source))[0] if loose else ""
        label = plain_name(folders[0] if folders else own_name)
        group = plain_name(folders[1]) if len(folders) > 1 else source
        problem = None if label else "has no label: move it into its class's folder"
        if depth is not None and fold is None and not given:
            problem = "is outside the train, validation, test or fold folders: move it into one"
        yield Entry(source, path, label, group, fold, given, problem=problem)


def _split_depth(nests: set[tuple[str, ...]]) -> int | None:
    """Tell which level of folders holds partitions or folds, if any does."""
    for depth in (0, 1):
        sides = {_side(nest[depth]) for nest in nests if len(nest) > depth}
        named = sides - {(None, None)}
        # Among other folders, one called "train" is a class.
        if len(named) > 1 or (depth == 0 and named and named == sides):
            return depth
    return None


def _side(folder: str) -> tuple[int | None, Partition | None]:
    """Return the fold and the partition that a folder's name stands for."""
    fold = _FOLD_FOLDER.fullmatch(folder)
    return int(fold[1]) if fold else None, _PARTITIONS.get(folder.casefold())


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
    """Make one group of Oslo and oslo, or of a.wav and a.mp3: joining groups can never leak."""
    first: dict[str, str] = {}
    unified = []
    for entry in entries:
        stem, suffix = posixpath.splitext(entry.group)
        key = _spelling(stem if suffix.lower() in AUDIO_SUFFIXES else entry.group)
        unified.append(replace(entry, group=first.setdefault(key, entry.group)))
    return unified


def _flag_spellings(entries: list[Entry]) -> Iterator[Entry]:
    """Mark labels that are another spelling of a commoner one, which is most likely a slip."""
    counts = Counter(entry.label for entry in entries)
    usual = {_spelling(label): label for label, _ in reversed(counts.most_common())}
    for entry in entries:
        other = usual[_spelling(entry.label)]
        problem = f"has the label {entry.label!r}, where others have {other!r}: use one spelling"
        yield entry if other == entry.label else replace(entry, problem=entry.problem or problem)


def _spelling(name: str) -> str:
    """Return what Bus and bus share, or 7, 07 and 7.0, as a spreadsheet may have written them."""
    return re.sub(r"^0*(\d+)(?:[.,]0+)?$", r"\1", name).casefold()
