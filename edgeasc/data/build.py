"""The dataset stage: from a corpus to clips in partitions."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from edgeasc import storage
from edgeasc.data.audio import AudioError, probe_audio
from edgeasc.data.corpus import Corpus, Entry, read_corpus
from edgeasc.data.cutting import CutSettings, Outcome, cut_recording
from edgeasc.data.dataset import Clip, Dataset
from edgeasc.data.demo import demo_corpus
from edgeasc.data.journal import Journal, journal_key
from edgeasc.data.splits import merge_groups, split, tested_fold
from edgeasc.data.summary import Summary, summarise
from edgeasc.parallel import parallel_map
from edgeasc.run import DATASET, Run
from firmware_gen import __version__
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import SAMPLE_RATE

_LISTED = 200  # problems in a message; a file in the run has them all

Outcomes = dict[Entry, Outcome]
Problems = dict[Entry, str]


def build_dataset(
    run: Run,
    source: str | Path | None = None,
    *,
    test_fold: int | None = None,
    skip_bad: bool = False,
    scheduler: str | None = None,
) -> Summary:
    """Cut and split a folder or table of recordings into the run's dataset.

    Without `source`, a run keeps the source and the test fold that it has, and a new run takes
    the demo scenes. Bad files are refused, all at once, or with `skip_bad` left out and listed.
    Only recordings that changed since the last build, finished or not, are cut again.
    """
    recipe, before = run.recipe, run.record(DATASET)
    if source is None and before:
        source = before.summary["source"]
        test_fold = before.inputs["test_fold"] if test_fold is None else test_fold
    origin = (
        None if source is None else os.fsencode(Path(source).absolute()).decode(errors="replace")
    )
    corpus = read_corpus(demo_corpus() if source is None else source, recipe.data)
    _check_apart(corpus, run)
    tested_fold(corpus.entries, corpus.settings, test_fold)  # refuses an unknown fold
    settings = CutSettings(recipe.segment, recipe.data.channels, recipe.data.context_seconds)
    keys = {entry: key for entry in corpus.entries if (key := journal_key(entry.path, settings))}
    listing = [
        (e.source, e.label, e.group, e.fold, e.given, e.problem, keys.get(e))
        for e in corpus.entries
    ]
    inputs = {
        "corpus": storage.value_digest((origin, corpus.synthetic, corpus.dcase, listing)),
        "test_fold": test_fold,
        "edgeasc": __version__,
    }
    if before and (skip_bad or not before.summary["skipped"]) and run.is_current(DATASET, inputs):
        run.save_recipe()
        return msgspec.convert(before.summary | {"cut": 0}, Summary)

    journal = Journal(run)
    outcomes = {
        entry: outcome
        for entry, key in keys.items()
        if not entry.problem and (outcome := journal.find(key))
    }
    lengths, problems = _probe([e for e in corpus.entries if e not in outcomes], settings)
    _refuse(problems, run, unless=skip_bad)
    sound = [entry for entry in corpus.entries if entry not in problems]
    _check_classes(sound)
    _check_lengths([outcomes[e].samples if e in outcomes else lengths[e] for e in sound], run)
    split(sound, corpus.settings, test_fold)  # an impossible split is refused before the long work

    pending = {entry: keys[entry] for entry in sound if entry not in outcomes}
    for entry, result in _cut(pending, settings, journal, scheduler):
        if isinstance(result, str):
            problems[entry] = result
        else:
            outcomes[entry] = result
    _refuse(problems, run, unless=skip_bad)
    outcomes = {entry: outcomes[entry] for entry in corpus.entries if entry in outcomes}
    _check_classes(list(outcomes))
    _check_silence(outcomes)

    clips = _clips(outcomes)
    labels = tuple(sorted({clip.label for clip in clips}))
    with run.write(DATASET, inputs) as draft:
        dataset = Dataset(
            draft.path, labels, corpus.synthetic, recipe.segment.samples, corpus.settings, clips
        ).resplit(test_fold)
        dataset.save()
        journal.deliver({name for c in clips for name in (c.file, c.recording)}, draft.path)
        summary = summarise(
            dataset,
            outcomes,
            _lines(problems),
            source=origin,
            test_fold=test_fold,
            cut=len(pending),
        )
        draft.summary = msgspec.to_builtins(summary)
        draft.options = ["--skip-bad"] if problems else []
    journal.settle(keys[entry] for entry in outcomes)
    return summary


def _probe(entries: Sequence[Entry], settings: CutSettings) -> tuple[dict[Entry, int], Problems]:
    """Return the good files' lengths in samples, and what is wrong with the others."""

    def probe(entry: Entry) -> int | str:
        try:
            seconds, channels = probe_audio(entry.path)
        except AudioError as error:
            both = entry.problem and entry.source
            return f"{entry.problem}, and {error.reason}" if both else entry.problem or error.reason
        parts = channels if settings.channels == "concatenate" else 1
        return entry.problem or parts * round(seconds * SAMPLE_RATE)

    results = parallel_map(probe, entries, description="Checking", threads=True)
    found = list(zip(entries, results, strict=True))
    return (
        {entry: result for entry, result in found if isinstance(result, int)},
        {entry: result for entry, result in found if isinstance(result, str)},
    )


def _cut(
    pending: dict[Entry, str], settings: CutSettings, journal: Journal, scheduler: str | None
) -> Iterator[tuple[Entry, Outcome | str]]:
    """Yield each recording's outcome, once the journal has it under its key, or its problem."""
    results = parallel_map(
        functools.partial(cut_recording, settings=settings),
        [entry.path.absolute() for entry in pending],
        description="Cutting",
        scheduler=scheduler,
        threads=True,
    )
    for (entry, key), result in zip(pending.items(), results, strict=True):
        if isinstance(result, str):
            yield entry, f"{result} (as a worker of the cluster sees it)" if scheduler else result
        else:
            journal.add(key, *result)
            yield entry, result[0]


def _clips(outcomes: Outcomes) -> tuple[Clip, ...]:
    """List the cuts. Copies of one recording join their groups, and needless copies are dropped."""
    audible = {entry: outcome for entry, outcome in outcomes.items() if outcome.cuts}
    copies = defaultdict(set)
    distinct: dict[object, Entry] = {}
    for entry, outcome in audible.items():
        # Recordings that differ, as by a trimmed or padded end, can still give the same clip.
        for digest in (outcome.digest, *(outcome.files[cut.file] for cut in outcome.cuts)):
            copies[digest].add(entry.group)
        distinct.setdefault((outcome.digest, entry.label, entry.fold, entry.given), entry)
    merged = merge_groups(copies.values())
    return tuple(
        Clip(
            source=entry.source,
            offset=cut.offset,
            score=cut.score,
            label=entry.label,
            group=merged[entry.group],
            fold=entry.fold,
            given=entry.given,
            partition="train",  # until the dataset is split
            file=cut.file,
            recording=cut.recording,
            position=cut.position,
        )
        for entry in distinct.values()
        for cut in audible[entry].cuts
    )


def _lines(problems: Problems) -> list[str]:
    order = sorted(problems, key=lambda entry: (entry.row or 0, entry.source))
    return [entry.describe(problems[entry]) for entry in order]


def _refuse(problems: Problems, run: Run, *, unless: bool) -> None:
    if unless or not problems:
        return
    lines = _lines(problems)
    if len(lines) > _LISTED:
        path = run.scratch("cutting") / "problems.txt"
        storage.write_bytes(path, "\n".join([*lines, ""]).encode())
        lines[_LISTED:] = [f"... and {len(lines) - _LISTED:,} more, all listed in {path}"]
    listed = "".join(f"\n  {line}" for line in lines)
    raise EdgeascError(
        f"{len(problems):,} of the recordings cannot be used:{listed}\n"
        "Mend these, or leave them out with --skip-bad."
    )


def _check_apart(corpus: Corpus, run: Run) -> None:
    """Refuse recordings that the build would replace."""
    replaced = run.folder(DATASET).resolve()
    for folder in {entry.path.parent for entry in corpus.entries if entry.source}:
        if folder.resolve().is_relative_to(replaced):
            raise EdgeascError(f"{folder} is inside the run's own dataset. Choose another --run.")


def _check_classes(entries: Sequence[Entry]) -> None:
    labels = {entry.label for entry in entries}
    if len(labels) < 2:
        found = f"only the class {labels.pop()!r}" if labels else "no usable recording"
        raise EdgeascError(
            f"The corpus has {found}, and a classifier needs two classes. Give the folder that "
            "directly holds a subfolder per class, or a table with `filename` and `label` columns."
        )


def _check_lengths(lengths: Sequence[int], run: Run) -> None:
    segment, limit = run.recipe.segment, run.recipe.data.max_short_share
    short = sorted(n for n in lengths if n < 0.99 * segment.samples)
    if len(short) > limit * len(lengths):
        raise EdgeascError(
            f"{len(short):,} of the {len(lengths):,} recordings are shorter than a "
            f"{segment.seconds:g} s clip (typically {short[len(short) // 2] / SAMPLE_RATE:.2g} s), "
            "so the dataset would be largely padding. Use longer recordings (DCASE 2020 has 10 s "
            "clips, where 2022 has 1 s), or in the recipe shorten `segment.seconds`, or accept "
            "the padding with `data.max_short_share = 1`."
        )


def _check_silence(outcomes: Outcomes) -> None:
    audible = {entry.label for entry, outcome in outcomes.items() if outcome.cuts}
    if silent := sorted({entry.label for entry in outcomes} - audible):
        raise EdgeascError(
            f"Every recording of {', '.join(map(repr, silent))} is silent at 16 bits. Record them "
            "again, or leave the class out with the recipe's `data.classes`."
        )
