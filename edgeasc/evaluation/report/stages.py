"""The stages of a run that a report may show, and why it may not show the others."""

from dataclasses import dataclass, field
from typing import Any

import msgspec

from edgeasc import export
from edgeasc.data import summary
from edgeasc.data.dataset import Dataset, load_dataset
from edgeasc.evaluation.results import Results, load_results
from edgeasc.run import DATASET, EXPORT, MODEL, STAGES, VERIFY, Run, Stage
from firmware_gen.errors import EdgeascError


@dataclass(frozen=True)
class Gap:
    """A stage that is left out."""

    commands: list[str]  # that add it, in order; none if this recipe can never have it
    reason: str | None  # None if it has simply not been run


@dataclass
class Stages:
    """What a run has that is whole and follows from its recipe."""

    dataset: Dataset | None = None
    counts: summary.Summary | None = None
    results: Results | None = None
    firmware: export.Summary | None = None
    verified: dict[str, Any] | None = None
    gaps: dict[str, Gap] = field(default_factory=dict)  # by the stage's name

    @property
    def shown(self) -> list[str]:
        """Name the stages that are there."""
        return [stage.name for stage in STAGES if stage.name not in self.gaps]

    @property
    def synthetic(self) -> bool:
        """Tell whether the audio was generated."""
        return any(part.synthetic for part in (self.dataset, self.results) if part)


def read_stages(run: Run) -> Stages:
    """Load every stage that the other commands would accept."""
    found = Stages()
    for stage in STAGES:
        if gap := _read(run, stage, found):
            found.gaps[stage.name] = gap
    return found


def _read(run: Run, stage: Stage, found: Stages) -> Gap | None:
    if stage in (EXPORT, VERIFY) and (kind := run.recipe.image.kind):
        return Gap([], f"A board cannot compute this recipe's {kind} images (`image.kind`).")
    there, before = run.folder(stage).exists(), stage.after and found.gaps.get(stage.after.name)
    own = run.command(stage)
    commands = [*before.commands, own] if before else [own]
    if not there:
        return Gap(commands, None)
    waiting = Gap(commands, f"It waits for the {stage.after.name}.") if stage.after else None
    # A model outlives its dataset's files. No other stage outlives the one before.
    if before and stage is not MODEL:
        return waiting
    try:
        _load(run, stage, found)
    except EdgeascError as error:
        reason = str(error).partition(" Run `edgeasc ")[0]
        return waiting if before and before.reason == reason else Gap(commands, reason)
    return None


def _load(run: Run, stage: Stage, found: Stages) -> None:
    if stage is DATASET:
        found.dataset, record = load_dataset(run), run.record(DATASET)
        found.counts = msgspec.convert(record and record.summary, summary.Summary)
    elif stage is MODEL:
        found.results = load_results(run)
    elif stage is EXPORT:
        found.firmware = msgspec.convert(run.require(EXPORT).summary, export.Summary)
    else:
        found.verified = run.require(VERIFY).summary
