"""How continuous listening reaches its decisions."""

from firmware_gen.settings import Settings


class ListenSettings(Settings, frozen=True):
    """A recipe's `[listen]` table."""
