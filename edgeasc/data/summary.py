"""What a dataset holds, and what happened to the recordings on the way."""

from collections import Counter, defaultdict

import msgspec

from edgeasc.data.corpus import Entry
from edgeasc.data.cutting import Outcome
from edgeasc.data.dataset import Dataset
from edgeasc.data.splits import explain_absences, tested_fold

_NOTES = {
    "short": "Recordings shorter than a clip, padded with zeros",
    "silent": "Silent recordings, left out",
    "duplicates": "Exact duplicates, each used once and kept in its original's partition",
    "contradictions": "Duplicates with another label than their original's, used with both",
    "rescaled": "Float recordings far beyond full scale, scaled down to fit",
    "left_out": "Training clips left out, because the given split has their group on both sides",
    "unlisted": "Clips left out, because the official split does not list them",
}
_UNGROUPED = (
    "Each file is its own group. If several come from one source, location or speaker, say so "
    "with subfolders or a table's `group` column, or the test accuracy will be too high."
)


class ClassSummary(msgspec.Struct, frozen=True):
    """One class's clips by partition."""

    train: int
    validation: int
    test: int
    groups: int
    padding_share: float  # of its clips' samples that are digital silence at their ends


class Summary(msgspec.Struct, frozen=True):
    """The dataset stage's summary, which `edgeasc dataset --json` prints."""

    source: str | None  # None for the demo scenes
    synthetic: bool
    test_fold: int | None
    clips: int
    classes: dict[str, ClassSummary]
    recordings: int
    cut: int  # the recordings cut this time; the others were cut before
    short: int  # this count and the next six are explained in `notes`
    silent: int
    duplicates: int
    contradictions: int
    rescaled: int
    left_out: int
    unlisted: int
    skipped: list[str]
    notes: list[str]


def summarise(
    dataset: Dataset,
    outcomes: dict[Entry, Outcome],
    skipped: list[str],
    *,
    source: str | None,
    test_fold: int | None,
    cut: int,
) -> Summary:
    """Count a dataset's clips, and the fates of the recordings that it came from."""
    audible = {entry: outcome for entry, outcome in outcomes.items() if outcome.cuts}
    digests = {outcome.digest for outcome in audible.values()}
    unused = dataset.part("unused")
    counts = {
        "short": sum(outcome.samples < dataset.clip_samples for outcome in audible.values()),
        "silent": len(outcomes) - len(audible),
        "duplicates": len(audible) - len(digests),
        "contradictions": len({(o.digest, e.label) for e, o in audible.items()}) - len(digests),
        "rescaled": sum(outcome.rescaled for outcome in outcomes.values()),
        "left_out": sum(clip.given != "unused" for clip in unused),
        "unlisted": sum(clip.given == "unused" for clip in unused),
    }
    notes = [f"{_NOTES[name]}: {count:,}." for name, count in counts.items() if count]
    if all(entry.group == entry.source for entry in outcomes):
        notes.append(_UNGROUPED)
    padding = {cut.file: cut.padding for outcome in audible.values() for cut in outcome.cuts}
    return Summary(
        source=source,
        synthetic=dataset.synthetic,
        test_fold=tested_fold(dataset.clips, dataset.settings, test_fold),
        clips=len(dataset.clips) - len(unused),
        classes=_classes(dataset, padding),
        recordings=len(outcomes),
        cut=cut,
        skipped=skipped,
        notes=notes + explain_absences(dataset.clips, [clip.partition for clip in dataset.clips]),
        **counts,
    )


def _classes(dataset: Dataset, padding: dict[str, int]) -> dict[str, ClassSummary]:
    by_label = defaultdict(list)
    for clip in dataset.clips:
        if clip.partition != "unused":
            by_label[clip.label].append(clip)
    classes = {}
    for label, clips in sorted(by_label.items()):
        sizes = Counter(clip.partition for clip in clips)
        share = sum(padding[clip.file] for clip in clips) / (len(clips) * dataset.clip_samples)
        groups = len({clip.group for clip in clips})
        classes[label] = ClassSummary(
            sizes["train"], sizes["validation"], sizes["test"], groups, round(share, 4)
        )
    return classes
