"""The network and its training."""

from firmware_gen.settings import Settings


class NetworkSettings(Settings, frozen=True):
    """A recipe's `[network]` table."""


class TrainingSettings(Settings, frozen=True):
    """A recipe's `[training]` table."""
