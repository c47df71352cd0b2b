"""What a dataset holds, and what happened to the recordings on the way."""

import msgspec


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
    short: int
    silent: int
    duplicates: int
    rescaled: int
    left_out: int  # clips that the given split would have leaked
    skipped: list[str]
    notes: list[str]
