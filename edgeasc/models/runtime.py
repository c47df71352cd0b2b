"""TensorFlow and Keras, set up for repeatable training on a CPU. Import them from here."""

import os
import random
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from unittest import mock

from edgeasc.parallel import cores
from firmware_gen.errors import EdgeascError
from firmware_gen.extras import require_extra

__all__ = ["explaining_memory", "keras", "seeded", "tf"]

_SEEDING = threading.Lock()


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Drop the banners that TensorFlow's C++ prints before it reads its log level."""
    saved = os.dup(2)
    try:
        with tempfile.TemporaryFile() as sink:
            os.dup2(sink.fileno(), 2)
            yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)


os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # twice as fast as Eigen on these networks
# Splitting a small operator gains nothing, and makes its sums depend on the number of cores.
os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
os.environ.setdefault("TF_NUM_INTEROP_THREADS", str(min(cores(), 2)))
require_extra("train", "Training needs TensorFlow")
with _without_stderr():
    import keras
    import tensorflow as tf

tf.config.experimental.enable_op_determinism()


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the names and weights of the layers built in this block follow from `seed` alone.

    Keras seeds layers with `random.randint`, whose generator a Dask worker's other threads also
    draw from, and has no way to be given another. So that function is lent one of its own.
    """
    with _SEEDING, mock.patch.object(random, "randint", random.Random(seed).randint):
        keras.backend.clear_session()
        keras.utils.set_random_seed(seed)
        yield


@contextmanager
def explaining_memory() -> Iterator[None]:
    """Turn an allocation that fails into advice."""
    try:
        yield
    except (MemoryError, tf.errors.ResourceExhaustedError):
        raise EdgeascError(
            "This training needs more memory than there is. Lower `network.width`, "
            "`training.batch_size` or the size of the features."
        ) from None
