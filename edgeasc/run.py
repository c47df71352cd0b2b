"""A run is a folder of stages. Each is written whole or not at all, and never used when stale."""

import os
import shlex
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from edgeasc import storage
from edgeasc.parallel import parallel_map
from edgeasc.recipe import Recipe, load_recipe, located, named_files, recipe_text, stage_table
from firmware_gen.errors import EdgeascError

VERSION = 1
MARKER = "run.json"
KIND = "edgeasc run"
RECORD = "stage.json"
HASH_BATCH = 64  # files


@dataclass(frozen=True)
class Stage:
    """A step of the pipeline. Its output is the run's subfolder of the same name."""

    name: str
    command: str
    sections: tuple[str, ...] = ()  # the recipe's tables that shape its output
    after: "Stage | None" = None
    published: tuple[str, ...] = ()  # its files that also appear at the top of the run


DATASET = Stage("dataset", "dataset", ("data", "segment"))
MODEL = Stage(
    "model", "train", ("frontend", "image", "network", "training"), DATASET, ("model.tflite",)
)
EXPORT = Stage("export", "export", ("listen",), MODEL)
VERIFY = Stage("verify", "verify", ("budget",), EXPORT)
STAGES = (DATASET, MODEL, EXPORT, VERIFY)


@dataclass(frozen=True)
class Record:
    """What a finished stage was made from, and what it made."""

    settings: dict[str, Any]
    inputs: dict[str, Any]  # the digest of the stage before, and whatever else the stage names
    files: dict[str, str]  # SHA-256 by path within the stage
    summary: dict[str, Any]
    options: list[str] = field(default_factory=list)  # of its command, to make it this way again

    @property
    def digest(self) -> str:
        """Identify the stage's output."""
        return storage.value_digest(self.files)


@dataclass
class Draft:
    """A stage being written: fill `path` with files and `summary` with JSON values."""

    path: Path
    summary: dict[str, Any] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)


class Run:
    """A locked run folder and the recipe in force. Get one from `open_run`."""

    def __init__(self, path: Path, recipe: Recipe, recipe_name: str | None = None) -> None:
        self.path = path
        self.recipe = located(recipe, Path())
        self._recipe_option = ["--recipe", recipe_name] if recipe_name else []

    def folder(self, stage: Stage) -> Path:
        """Return where a stage's output is."""
        return self.path / stage.name

    def scratch(self, name: str) -> Path:
        """Return a private folder that outlives a kill, for work that resumes."""
        folder = self._work / name
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def record(self, stage: Stage) -> Record | None:
        """Return a stage's record, fresh or stale, if the stage has ever finished."""
        return _read_record(self.folder(stage))

    def command(self, stage: Stage) -> str:
        """Return the shell command that builds a stage, as it was last built."""
        # A dataset remembers its source. A new one needs it, or it would be the demo scenes.
        source = ["SOURCE"] if stage is DATASET and not self.folder(stage).exists() else []
        words = ["edgeasc", stage.command, *source, "--run", str(self.path), *self._recipe_option]
        with suppress(EdgeascError):  # a damaged record
            words += record.options if (record := self.record(stage)) else []
        return shlex.join(words)

    def require(self, stage: Stage) -> Record:
        """Return a stage's record, or refuse if the stage is missing, stale or altered."""
        record = self.record(stage)
        if record is None:
            missing = [stage]
            while (before := missing[0].after) and not self.record(before):
                missing.insert(0, before)
            commands = "`, then `".join(map(self.command, missing))
            raise EdgeascError(f"{self.path} has no {stage.name} yet. Run `{commands}`.")
        if problem := self._staleness(stage, record) or self._damage(stage, record):
            raise EdgeascError(problem)
        return record

    def is_current(self, stage: Stage, inputs: Mapping[str, Any]) -> bool:
        """Tell whether writing the stage again from `inputs` would repeat what is there."""
        record = self.record(stage)
        return (
            record is not None
            and storage.value_digest(record.inputs)
            == storage.value_digest(self._inputs(stage, inputs))
            and not (self._staleness(stage, record) or self._damage(stage, record))
        )

    @contextmanager
    def write(self, stage: Stage, inputs: Mapping[str, Any]) -> Iterator[Draft]:
        """Yield an empty draft, which replaces the stage only if the block succeeds."""
        self._check_room(stage, ())  # what can be known before the work
        draft = Draft(self._work / f"{stage.name}.new")
        draft.path.mkdir()
        try:
            yield draft
            names = _files(draft.path)
            files = dict(zip(names, _digests([draft.path / name for name in names]), strict=True))
            table = stage_table(self.recipe)
            settings = {section: table[section] for section in stage.sections}
            made_from = self._inputs(stage, inputs)
            record = Record(settings, made_from, files, draft.summary, draft.options)
            storage.write_json(draft.path / RECORD, record, version=VERSION)
            self._check_room(stage, files)
            self.save_recipe()
            if self.folder(stage).exists():
                self.folder(stage).rename(self._retired(stage))
            else:
                self._retired(stage).mkdir()
            draft.path.rename(self.folder(stage))
        finally:
            self._settle(stage)

    def save_recipe(self) -> None:
        """Keep the recipe in force as the run's own. An equal file keeps its comments."""
        path = self.path / "recipe.toml"
        try:
            if load_recipe(path) == self.recipe:
                return
        except EdgeascError:
            pass  # missing or mistyped, and the user has named another recipe
        storage.write_bytes(path, recipe_text(self.recipe, self.path).encode())

    @property
    def _work(self) -> Path:
        return self.path / ".work"

    def _retired(self, stage: Stage) -> Path:
        return self._work / f"{stage.name}.old"

    def _remedy(self, stage: Stage) -> str:
        return f"Run `{self.command(stage)}`."

    def _inputs(self, stage: Stage, inputs: Mapping[str, Any]) -> dict[str, Any]:
        before = stage.after and self.record(stage.after)
        return {**inputs, "after": before.digest} if before else dict(inputs)

    def _staleness(self, stage: Stage, record: Record) -> str | None:
        """Say why a stage, or one before it, no longer follows from the recipe."""
        stale = f"The {stage.name} in {self.path} is stale"
        # A run whose dataset was deleted to save space can still be exported.
        if stage.after and (before := self.record(stage.after)):
            if problem := self._staleness(stage.after, before):
                return problem
            if before.digest != record.inputs.get("after"):
                return f"{stale}: its {stage.after.name} has changed. {self._remedy(stage)}"
        table = stage_table(self.recipe)
        changed = list(_changes(record.settings, {name: table[name] for name in stage.sections}))
        # A run also works without the files that its recipe names.
        changed += [
            f"{path} is not the file that it was made with"
            for key, path in named_files(self.recipe).items()
            if key in record.inputs
            and os.path.isfile(path)  # noqa: PTH113 (its folder may be another user's)
            and storage.file_digest(path) != record.inputs[key]
        ]
        return f"{stale}: {'; '.join(changed[:5])}. {self._remedy(stage)}" if changed else None

    def _damage(self, stage: Stage, record: Record) -> str | None:
        digests = {self.folder(stage) / name: digest for name, digest in record.files.items()}
        digests |= {self.path / name: record.files[name] for name in stage.published}
        for path, found in zip(digests, _digests(list(digests)), strict=True):
            if found != digests[path]:
                return f"{path} is missing or was changed. {self._remedy(stage)}"
        return None

    def _check_room(self, stage: Stage, files: Collection[str]) -> None:
        """Refuse to put `files`, or the published ones, where the user has put their own."""
        folder, old = self.folder(stage), self.record(stage)
        taken = [
            folder / name if old else folder for name in _foreign_files(folder) if name in files
        ]
        for name in stage.published:
            path = self.path / name
            if path.exists() and not (old and storage.file_digest(path) == old.files[name]):
                taken.append(path)
        if taken:
            raise EdgeascError(f"{taken[0]} is in the way, and edgeasc did not write it. Move it.")

    def _settle(self, stage: Stage) -> None:
        """Finish or undo a stage's replacement, wherever it stopped."""
        folder, retired = self.folder(stage), self._retired(stage)
        if retired.exists() and not folder.exists():
            retired.rename(folder)
        elif retired.exists():
            for name in stage.published:
                storage.write_bytes(self.path / name, (folder / name).read_bytes())
            for name in _foreign_files(retired):
                if not (folder / name).exists():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    (retired / name).rename(folder / name)
            retired.rename(self._work / f"{stage.name}.new")
        shutil.rmtree(self._work / f"{stage.name}.new", ignore_errors=True)


@contextmanager
def open_run(
    path: str | Path, *, recipe: Recipe | str | Path | None = None, create: bool = False
) -> Iterator[Run]:
    """Lock a run folder, recover from any interrupted command, and yield the run.

    `recipe` defaults to the run's own `recipe.toml`, and for a new run to the default recipe.
    With `create`, a missing or empty folder becomes a run; any other folder is refused.
    """
    path = Path(path)
    name = None
    if recipe is not None and not isinstance(recipe, Recipe):
        name, recipe = str(recipe), load_recipe(recipe)
    if create:
        path.mkdir(parents=True, exist_ok=True)
        if all(entry.name.startswith(storage.PARTIAL) for entry in path.iterdir()):
            storage.write_json(path / MARKER, {"kind": KIND}, version=VERSION)
    if not ((path / MARKER).is_file() and KIND.encode() in (path / MARKER).read_bytes()):
        raise EdgeascError(
            f"{path} holds other files and is not a run. Choose a new folder."
            if create
            else f"{path} is not a run. Start one with `edgeasc dataset`, or correct --run."
        )
    storage.read_json(path / MARKER, dict, version=VERSION)
    writable = os.access(path, os.W_OK)
    with ExitStack() as stack:
        if writable:
            stack.enter_context(_locked(path))
        own = path / "recipe.toml"
        run = Run(path, recipe or (load_recipe(own) if own.exists() else load_recipe()), name)
        for stage in STAGES if writable else ():
            run._settle(stage)
        yield run


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    (path / ".work").mkdir(exist_ok=True)
    lock = filelock.FileLock(path / ".work" / "lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        print(f"Waiting for another edgeasc command to finish with {path} ...", file=sys.stderr)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _changes(old: Mapping[str, Any], new: Mapping[str, Any], table: str = "") -> Iterator[str]:
    """Describe each setting that differs."""
    for key in {**old, **new}:
        values = old.get(key), new.get(key)
        if all(isinstance(value, dict) for value in values):
            yield from _changes(old[key], new[key], f"{table}{key}.")
        elif values[0] != values[1]:
            was, now = ("unset" if value is None else repr(value) for value in values)
            yield f"`{table}{key}` was {was} and is now {now}"


def _read_record(folder: Path) -> Record | None:
    path = folder / RECORD
    return storage.read_json(path, Record, version=VERSION) if path.exists() else None


def _digests(paths: list[Path]) -> list[str]:
    """Return each file's digest, or "" where there is none."""

    def batch(start: int) -> list[str]:
        some = paths[start : start + HASH_BATCH]
        return [storage.file_digest(path) if path.is_file() else "" for path in some]

    starts = range(0, len(paths), HASH_BATCH)
    batches = parallel_map(batch, starts, description="Hashing", threads=True)
    return [digest for digests in batches for digest in digests]


def _files(folder: Path) -> list[str]:
    """List the files and links under `folder`, as relative paths."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def _foreign_files(folder: Path) -> list[str]:
    """List the files in a stage's folder that the stage did not write."""
    record = _read_record(folder)
    own = {RECORD, *(record.files if record else ())}
    return [name for name in _files(folder) if name not in own]
