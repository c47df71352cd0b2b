"""Which recordings a dataset takes, and how they are split."""

from typing import Annotated, Literal

from msgspec import Meta

from firmware_gen.settings import Settings

Channels = Literal["average", "concatenate"]
Share = Annotated[float, Meta(gt=0, lt=1)]


class DcaseSettings(Settings, frozen=True):
    """A recipe's `[data.dcase]` table: what replaces `[data]` values on a TAU/DCASE corpus."""

    classes: tuple[str, ...] | None = None
    devices: tuple[str, ...] | None = None
    split: Literal["official", "groups"] | None = None
    test_share: Share | None = None
    validation_share: Share | None = None


class DataSettings(Settings, frozen=True):
    """A recipe's `[data]` table."""

    classes: tuple[str, ...] = ()  # empty takes all
    devices: tuple[str, ...] = ()
    channels: Channels = "average"
    split: Literal["official", "groups"] = "official"  # "groups" ignores folds and partitions
    test_share: Share = 0.2  # of all clips, when the corpus gives no split
    validation_share: Share = 0.1  # of the clips outside the test partition
    seed: Annotated[int, Meta(ge=0)] = 0
    max_short_share: Annotated[float, Meta(ge=0, le=1)] = 0.5  # of recordings that need padding
    context_seconds: Annotated[float, Meta(ge=0, le=600)] = 60.0  # kept of a recording, per cut
    dcase: DcaseSettings = DcaseSettings()
