"""The network and its training."""

import re
from typing import Annotated, Literal, get_args

from msgspec import Meta

from edgeasc.models.family_settings import FamilySettings, ImageArchitecture
from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings

IMAGE_ARCHITECTURES = get_args(ImageArchitecture)
ARCHITECTURES = ("compact", "paper", *IMAGE_ARCHITECTURES)

Count = Annotated[int, Meta(ge=1)]
Share = Annotated[float, Meta(ge=0, le=1)]
Decibels = Annotated[float, Meta(ge=-96, le=96)]
Factor = Annotated[float, Meta(ge=0, le=1000)]
Width = Annotated[float, Meta(ge=0.1, le=8)]


class NetworkSettings(Settings, frozen=True):
    """A recipe's `[network]` table."""

    architecture: str = "compact"  # a built-in name, FILE.py:FUNCTION or MODULE:FUNCTION
    width: Width = 1.0  # scales the compact network's channels
    family: FamilySettings = FamilySettings()

    def __post_init__(self) -> None:
        if self.architecture not in ARCHITECTURES and not re.search(r".:\w+$", self.architecture):
            raise EdgeascError(
                f"There is no architecture {self.architecture!r}. Choose one of: "
                f"{', '.join(ARCHITECTURES)}; or name your own as FILE.py:FUNCTION."
            )


class AugmentSettings(Settings, frozen=True):
    """A recipe's `[training.augment]` table."""

    enabled: bool = True  # off: each clip's chosen segment, as it is, and nothing else
    copies: Annotated[int, Meta(ge=1, le=1024)] = 64
    reach_seconds: Annotated[float, Meta(ge=0, le=600)] = 8.0
    gain_db: tuple[Decibels, Decibels] = (-30.0, 6.0)
    speed_octaves: Annotated[float, Meta(ge=0, le=1)] = 0.3
    microphone_db: Annotated[float, Meta(ge=0, le=24)] = 6.0
    noise_share: Share = 0.3
    noise_snr_db: tuple[Decibels, Decibels] = (15.0, 50.0)
    mixup: Annotated[float, Meta(ge=0, le=10)] = 1.0

    def __post_init__(self) -> None:
        for name in ("gain_db", "noise_snr_db"):
            low, high = getattr(self, name)
            if low > high:
                raise EdgeascError(f"`{name}` is a range: put the lower value first.")


class TrainingSettings(Settings, frozen=True):
    """A recipe's `[training]` table."""

    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 0
    epochs: Count = 1500
    steps_per_class: Annotated[int, Meta(ge=0)] = 1200  # a cap on the epochs; 0 for none
    batch_size: Annotated[int, Meta(ge=2)] = 32
    optimizer: Literal["muon", "adam", "sgd"] = "muon"
    learning_rate: Annotated[float, Meta(gt=0, le=10)] = 0.004
    schedule: Literal["linear", "constant"] = "linear"
    weight_decay: Share = 0.05
    balance: Literal["oversample", "undersample", "none"] = "oversample"
    starting_weights: str | None = None
    rate_factors: dict[str, Factor] = {}  # noqa: RUF012 (msgspec copies it)
    augment: AugmentSettings = AugmentSettings()
