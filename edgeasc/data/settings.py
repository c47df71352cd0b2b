"""Which recordings a dataset takes, and how they are cut."""

from firmware_gen.settings import Settings


class DataSettings(Settings, frozen=True):
    """A recipe's `[data]` table."""


class SegmentSettings(Settings, frozen=True):
    """A recipe's `[segment]` table."""
