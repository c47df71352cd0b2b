"""A run's trained classifier on disk: `model.tflite`, and the rest of it in `classifier.json`."""

from pathlib import Path

import msgspec

from edgeasc import storage
from edgeasc.run import MODEL, Run
from firmware_gen.library.spec import ClassifierSpec

VERSION = 1
NETWORK = "model.tflite"
DESCRIPTION = "classifier.json"
SYNTHETIC_NOTE = "This model was trained on synthetic audio, and knows no real scene."


def save_classifier(folder: Path, spec: ClassifierSpec) -> None:
    """Write both files into `folder`, such as the draft of a run's model stage."""
    storage.write_bytes(folder / NETWORK, spec.model)
    without_network = msgspec.structs.replace(spec, model=b"")
    storage.write_json(folder / DESCRIPTION, without_network, version=VERSION)


def load_classifier(run: Run) -> ClassifierSpec:
    """Return a run's classifier, or refuse if it is missing, stale or not for a board."""
    run.recipe.image.require_device()
    run.require(MODEL)
    folder = run.folder(MODEL)
    spec = storage.read_json(folder / DESCRIPTION, ClassifierSpec, version=VERSION)
    return msgspec.structs.replace(spec, model=(folder / NETWORK).read_bytes())
