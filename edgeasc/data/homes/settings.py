"""The choices that shape a synthetic corpus."""

from typing import Annotated

from msgspec import Meta

from firmware_gen.settings import Settings

Level = Annotated[float, Meta(ge=-20, le=40)]


class SynthSettings(Settings, frozen=True):
    """The options of `edgeasc synth`."""

    seed: Annotated[int, Meta(ge=0)] = 0
    seconds: Annotated[float, Meta(ge=0.5, le=60)] = 5.0
    scenes: Annotated[int, Meta(ge=1, le=1000)] = 1  # of each dry recording
    snr_db: tuple[Level, Level, Level] = (15.0, 20.0, 25.0)  # in a test scene, at nodes 1 to 3
    one_level: bool = False  # record each training node once, not at all four levels
    overlap: Annotated[float, Meta(ge=0, le=1)] = 0.0  # the share of scenes with a second sound
    classes: tuple[str, ...] = ()  # empty takes all
    noise_classes: tuple[str, ...] = ()
