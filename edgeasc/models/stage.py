"""The model stage of a run. TensorFlow loads only if there is something to train."""

import importlib.util
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from edgeasc import storage
from edgeasc.data.dataset import load_dataset
from edgeasc.evaluation.results import Results, read_results
from edgeasc.parallel import cores
from edgeasc.recipe import Recipe, named_files, stage_table
from edgeasc.run import DATASET, MODEL, Run
from firmware_gen import __version__
from firmware_gen.errors import EdgeascError


def train_model(run: Run) -> Results:
    """Train and quantize the run's model, unless it is up to date, and return its results.

    A training that was killed goes on from its last checkpoint.
    """
    dataset, before = load_dataset(run), run.record(MODEL)
    # A file that is gone, as after a move to another machine, counts as unchanged.
    if before and run.is_current(MODEL, before.inputs | _digests(run.recipe)):
        run.save_recipe()
        return read_results(run.folder(MODEL))
    inputs = outside_inputs(run.recipe)
    for key, path in named_files(run.recipe).items():
        if path.is_relative_to(run.folder(MODEL).resolve()):
            raise EdgeascError(
                f"`{key}` names {path}, in the folder that this training replaces. Name a copy."
            )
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
    table = stage_table(recipe)
    settings = [table[section] for section in (*DATASET.sections, *MODEL.sections)]
    return storage.value_digest((__version__, settings, outside_inputs(recipe), context))[:20]


def outside_inputs(recipe: Recipe) -> dict[str, str]:
    """Return the digests of the user's files that a training reads, or refuse if one is missing."""
    for key, path in named_files(recipe).items():
        if not path.is_file():
            raise EdgeascError(
                f"`{key}` names {path}, which is not a file. Correct the recipe, in which a "
                "relative path starts at the recipe's own folder."
            )
    return _digests(recipe)


def _digests(recipe: Recipe) -> dict[str, str]:
    files = named_files(recipe)
    if (module := recipe.network.architecture.rpartition(":")[0]) and not module.endswith(".py"):
        with suppress(Exception):  # its package's code failed; building the network says how
            spec = importlib.util.find_spec(module)
            files |= {"network.architecture": Path(spec.origin)} if spec and spec.origin else {}
    return {key: storage.file_digest(path) for key, path in files.items() if path.is_file()}
