"""Everything that defines a trained classifier, from samples to labels."""

import hashlib

import msgspec

from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.frontend.settings import FrontendSettings


class ClassifierSpec(msgspec.Struct, frozen=True, kw_only=True):
    """A front end, and the int8 network that was trained on it."""

    model: bytes  # a .tflite from normalised features, row by row, to a softmax over `labels`
    frontend: FrontendSettings
    samples: int  # in a clip, at 16 kHz
    normalisation: Normalisation
    labels: tuple[str, ...]  # in the order of the network's outputs
    unsure_below: float = 0.0  # a best probability under this is reported as "unsure"
    synthetic: bool = False  # whether it was trained on generated audio

    @property
    def fingerprint(self) -> bytes:
        """Return 8 bytes that tell this classifier from any other."""
        return hashlib.sha256(msgspec.json.encode(self)).digest()[:8]
