"""The front end's settings."""

from firmware_gen.settings import Settings


class FrontendSettings(Settings, frozen=True):
    """A recipe's `[frontend]` table."""
