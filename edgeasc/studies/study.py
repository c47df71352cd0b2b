"""Studies: variants of a recipe, each trained on some folds with some seeds.

A trial is kept under a digest of its settings and data, so a study resumes where it stopped, and
studies of one run share the trials that they have in common.
"""

import functools
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import msgspec

from edgeasc import storage
from edgeasc.classifier import NETWORK
from edgeasc.data.build import build_dataset
from edgeasc.data.dataset import Dataset, load_dataset
from edgeasc.data.demo import demo_corpus
from edgeasc.data.splits import tested_fold
from edgeasc.evaluation import results as stored
from edgeasc.evaluation.protocols import QuantizationLossError
from edgeasc.evaluation.results import Results, read_results
from edgeasc.models.stage import training_key
from edgeasc.parallel import parallel_map
from edgeasc.recipe import Recipe, load_recipe, located, revise
from edgeasc.run import DATASET, MODEL, Run, open_run
from firmware_gen.errors import EdgeascError

VERSION = 1
FOLDER = "studies"
IMAGE_RECIPE = "domestic-small"
_QUIET_SECONDS = 20  # shorter trainings show no progress of their own
_FAILURE, _SOURCE = "failure.json", "source.json"

Changes = Mapping[str, Any]  # to a recipe, nested as its tables are
# "all" cross-validates, "official" does so only if the corpus has folds, and "none" never does.
Folds = Literal["all", "official", "none"]


class Failure(msgspec.Struct, frozen=True):
    """A trial that gave no model, and why."""

    variant: str
    fold: int | None
    seed: int
    reason: str

    def __str__(self) -> str:
        fold = "" if self.fold is None else f", fold {self.fold}"
        return f"{self.variant}{fold}, seed {self.seed}: {self.reason}"


class _Corpus(msgspec.Struct, frozen=True):
    """What a run's last study read."""

    source: str
    skip_bad: bool = False


@dataclass(frozen=True)
class Trial:
    """One training of a study. Its folder holds what a run's model stage does."""

    variant: str
    recipe: Recipe
    dataset: Dataset
    fold: int | None
    folder: Path

    @property
    def seed(self) -> int:
        """The seed of its training."""
        return self.recipe.training.seed

    @property
    def model(self) -> Path:
        """Its `.tflite`."""
        return self.folder / NETWORK

    @property
    def finished(self) -> bool:
        """Whether it has results, which are written last."""
        return (self.folder / stored.FILE).exists()

    @functools.cached_property
    def results(self) -> Results:
        """Its curves and scores."""
        return read_results(self.folder)


@dataclass(frozen=True)
class Outcome:
    """A study's finished trials by variant, and its failed ones."""

    trials: dict[str, list[Trial]]
    failures: list[Failure]
    labels: tuple[str, ...]
    synthetic: bool


class Study:
    """Trains variants of a run's recipe on a corpus. The run's own stages are left alone."""

    def __init__(
        self,
        run: Run,
        source: str | Path | None = None,
        *,
        skip_bad: bool = False,
        scheduler: str | None = None,
    ) -> None:
        """Without `source`, take the run's own, or its last study's, or else the demo scenes.

        The run's own corpus keeps its test fold, so that no choice is made on the run's test clips.
        """
        own = run.record(DATASET)
        self.recipe, self.scheduler = run.recipe, scheduler
        self._run = run
        self.folder = run.path.absolute() / FOLDER
        self._source, self._test_fold, self._skip_bad = source, None, skip_bad
        if own and (source is None or _same_path(source, own.summary["source"])):
            self._source, self._test_fold = own.summary["source"], own.inputs["test_fold"]
            self._skip_bad |= bool(own.summary["skipped"])
        elif source is None and (self.folder / _SOURCE).exists():
            last = storage.read_json(self.folder / _SOURCE, _Corpus, version=VERSION)
            self._source, self._skip_bad = last.source, skip_bad or last.skip_bad
        self._datasets: dict[str, tuple[Dataset, str]] = {}

    def run(
        self,
        variants: Mapping[str, Changes],
        *,
        seeds: int = 1,
        folds: Folds = "none",
        fold_count: int = 5,
        thorough: bool = False,
        deadline: float = math.inf,
    ) -> Outcome:
        """Train whatever is not done yet. A trial that fails is recorded, and the rest go on.

        `fold_count` applies to a corpus without official folds. `thorough` adds the random windows
        and the gains that `edgeasc train` measures. At `deadline`, a `time.time()`, all trials but
        the first stop unfinished.
        """
        trials = [
            trial
            for offset in range(seeds)
            for name, changes in variants.items()
            for trial in self._plan(
                name, self._recipe(changes, offset), folds, fold_count, thorough
            )
        ]
        if not (self._run.record(DATASET) or self._run.record(MODEL)):
            self._run.save_recipe()
        pending = list({trial.folder: trial for trial in trials if not trial.finished}.values())
        work = functools.partial(
            _attempt, thorough=thorough, deadline=deadline, first=trials[0].folder
        )
        answers = parallel_map(work, pending, description="Trials", scheduler=self.scheduler)
        reasons = {trial.folder: reason for trial, reason in zip(pending, answers, strict=True)}
        failures = [
            Failure(trial.variant, trial.fold, trial.seed, reason)
            for trial in trials
            if (reason := reasons.get(trial.folder))
        ]
        if not any(trial.finished for trial in trials):
            raise EdgeascError(f"No training of this study succeeded. {failures[0]}")
        return Outcome(
            {name: [t for t in trials if t.variant == name and t.finished] for name in variants},
            failures,
            trials[0].dataset.labels,
            trials[0].dataset.synthetic,
        )

    def dataset(self, recipe: Recipe) -> tuple[Dataset, str]:
        """Build or reuse the dataset that `recipe` cuts, and return it with its digest."""
        name = storage.value_digest([getattr(recipe, table) for table in DATASET.sections])[:20]
        if name not in self._datasets:
            with open_run(self.folder / "datasets" / name, recipe=recipe, create=True) as run:
                summary = build_dataset(
                    run,
                    self._source or demo_corpus(),
                    test_fold=self._test_fold,
                    skip_bad=self._skip_bad,
                    scheduler=self.scheduler,
                )
                self._datasets[name] = load_dataset(run), run.require(DATASET).digest
                self._share_audio(self._datasets[name][0])
            if len(self._datasets) == 1:
                for line in summary.skipped:
                    print(f"Skipped {line}.", file=sys.stderr)
            if self._source and summary.source:
                corpus = _Corpus(summary.source, self._skip_bad)
                storage.write_json(self.folder / _SOURCE, corpus, version=VERSION)
        return self._datasets[name]

    def save(self, name: str, table: object) -> Path:
        """Store a study's table as `studies/NAME.json`."""
        path = self.folder / f"{name}.json"
        storage.write_json(path, table, version=VERSION)
        return path

    def _share_audio(self, dataset: Dataset) -> None:
        """Store once the audio that datasets have in common: their recordings, whatever the cut."""
        folders = [self._run.folder(DATASET), *self.folder.glob(f"datasets/*/{DATASET.name}")]
        folders.remove(dataset.folder)
        for name in {name for clip in dataset.clips for name in (clip.file, clip.recording)}:
            if (dataset.folder / name).stat().st_nlink == 1:
                storage.share(dataset.folder / name, (folder / name for folder in folders))

    def _recipe(self, changes: Changes, offset: int) -> Recipe:
        """Apply a variant. Each further seed also draws new cuts, if those are random."""
        recipe = located(revise(self.recipe, changes), Path())
        seeds = {"training": {"seed": recipe.training.seed + offset}}
        if recipe.segment.method == "random":
            seeds["segment"] = {"seed": recipe.segment.seed + offset}
        return revise(recipe, seeds)

    def _plan(
        self, name: str, recipe: Recipe, folds: Folds, count: int, thorough: bool
    ) -> Sequence[Trial]:
        dataset, digest = self.dataset(recipe)
        official = tested_fold(dataset.clips, dataset.settings, None) is not None
        splits: list[tuple[int | None, Dataset]] = [(None, dataset)]
        if folds == "all" or (folds == "official" and official):
            splits = list(dataset.by_fold(count).items())
        trials = []
        for fold, split in splits:
            key = training_key(recipe, digest, [clip.partition for clip in split.clips], thorough)
            trials.append(Trial(name, recipe, split, fold, self.folder / "trials" / key))
        return trials


@contextmanager
def open_study(
    run_path: Path,
    source: Path | None = None,
    *,
    recipe: str | None = None,
    skip_bad: bool = False,
    scheduler: str | None = None,
    default: str | None = None,
    images: bool = False,
) -> Iterator[Study]:
    """Yield a study in a new or existing run.

    Unless `recipe` names one, the recipe is the run's own, or `default` if it has none. With
    `images`, `IMAGE_RECIPE` stands in for a missing one, and for one without feature images.
    """
    new = not (run_path / "recipe.toml").exists()
    first = IMAGE_RECIPE if images else default
    with open_run(run_path, recipe=recipe or (first if new else None), create=True) as run:
        study = Study(run, source, skip_bad=skip_bad, scheduler=scheduler)
        if images and not recipe and not run.recipe.image.kind:
            study.recipe = msgspec.structs.replace(load_recipe(IMAGE_RECIPE), data=run.recipe.data)
        yield study


def _same_path(one: str | Path, other: str | None) -> bool:
    return other is not None and Path(one).resolve() == Path(other).resolve()


def _attempt(trial: Trial, *, thorough: bool, deadline: float, first: Path) -> str | None:
    """Train one trial in a worker, and return why it failed, if it did."""
    if (trial.folder / _FAILURE).exists():
        return storage.read_json(trial.folder / _FAILURE, dict[str, str], version=VERSION)["reason"]
    deadline = math.inf if trial.folder == first else deadline
    if time.time() > deadline:
        return None
    if not trial.dataset.folder.is_dir():
        raise EdgeascError(
            f"A worker cannot see {trial.dataset.folder}. Put the run on a shared disk."
        )
    from edgeasc.models.training import train

    trial.folder.mkdir(parents=True, exist_ok=True)
    checkpoint = trial.folder / "checkpoint.npz"
    try:
        train(
            trial.recipe,
            trial.dataset,
            trial.folder,
            checkpoint=checkpoint,
            thorough=thorough,
            quiet_seconds=_QUIET_SECONDS,
            deadline=deadline,
        )
    except TimeoutError:
        return None
    except EdgeascError as error:
        # Only this verdict is sure to repeat; any other failure is tried again next time.
        if isinstance(error, QuantizationLossError):
            storage.write_json(trial.folder / _FAILURE, {"reason": str(error)}, version=VERSION)
        return str(error)
    checkpoint.unlink(missing_ok=True)
    return None
