"""The model stage of a run. TensorFlow loads only if there is something to train."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

from edgeasc import storage
from edgeasc.data.dataset import load_dataset
from edgeasc.evaluation.results import Results, read_results
from edgeasc.parallel import cores
from edgeasc.recipe import Recipe, as_table
from edgeasc.run import DATASET, MODEL, Run
from firmware_gen import __version__
from firmware_gen.errors import EdgeascError


def train_model(run: Run) -> Results:
    """Train and quantize the run's model, unless it is up to date, and return its results.

    A training that was killed goes on from its last checkpoint.
    """
    dataset, inputs = load_dataset(run), outside_inputs(run.recipe)
    if run.is_current(MODEL, inputs):
        run.save_recipe()
        return read_results(run.folder(MODEL))
    if run.recipe.image.kind and "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", str(cores()))  # large operators
    from edgeasc.models.training import train

    record, scratch = run.record(DATASET), run.scratch("training")
    assert record
    checkpoint = scratch / f"{training_key(run.recipe, record.digest)}.npz"
    with run.write(MODEL, inputs) as draft:
        results = train(run.recipe, dataset, draft.path, checkpoint=checkpoint)
        draft.summary = results.accuracies()
    shutil.rmtree(scratch)
    return results


def training_key(recipe: Recipe, *context: object) -> str:
    """Name a training by all that shapes it. `context` identifies its data."""
    table = as_table(recipe)
    settings = [table[section] for section in (*DATASET.sections, *MODEL.sections)]
    return storage.value_digest((__version__, settings, outside_inputs(recipe), context))[:20]


def outside_inputs(recipe: Recipe) -> dict[str, str]:
    """Return the digests of the user's files that a training reads."""
    files = {}
    if source := recipe.network.architecture.rpartition(":")[0]:
        files["network.architecture"] = source if source.endswith(".py") else _module_file(source)
    if recipe.training.starting_weights:
        files["training.starting_weights"] = recipe.training.starting_weights
    for key, name in files.items():
        if not Path(name).is_file():
            raise EdgeascError(
                f"`{key}` names {name}, which is not there. "
                f"A relative path starts at the current folder, {Path.cwd()}."
            )
    return {key: storage.file_digest(Path(name)) for key, name in files.items()}


def _module_file(name: str) -> str:
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        spec = None
    return spec.origin if spec and spec.origin else name
