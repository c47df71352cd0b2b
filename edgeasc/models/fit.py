"""The training loop, which can be killed and resumed with the same result."""

import math
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from scipy.special import log_softmax
from tqdm import tqdm

from edgeasc import storage
from edgeasc.evaluation.results import CurvePoint
from edgeasc.models.examples import Examples, Indices
from edgeasc.models.features import Floats
from edgeasc.models.optimizers import make_optimizer
from edgeasc.models.runtime import keras, tf
from edgeasc.models.settings import TrainingSettings
from edgeasc.models.transfer import apply_rate_factors
from firmware_gen.errors import EdgeascError

VERSION = 1
CURVE_POINTS = 40
CHECKPOINT_SECONDS = 5.0
_INFERENCE_BATCH = 32
_UNSETTLED_SHARE = 1e-4  # of its first value, left in a moving average
_SETTLING_BATCHES = 16


def fit(
    network: Any,
    examples: Examples,
    settings: TrainingSettings,
    *,
    validation: tuple[Floats, Indices],
    checkpoint: Path,
    quiet_seconds: float = 0,
    deadline: float = math.inf,
) -> tuple[tuple[CurvePoint, ...], float]:
    """Train `network`, from `checkpoint` if that exists. Return its curve and its seconds.

    Its progress shows after `quiet_seconds`. Soon after `deadline`, a `time.time()`, it saves its
    state and raises `TimeoutError`.
    """
    optimizer = make_optimizer(settings, examples.steps)
    optimizer.build(network.trainable_variables)
    apply_rate_factors(optimizer, network, settings.rate_factors)
    train_step, logits = _step_function(network, optimizer), logits_function(network)
    variables = [*network.variables, *optimizer.variables]
    curve, seconds = _restore(checkpoint, variables)
    step = curve[-1].step if curve else 0
    epochs = examples.steps / examples.steps_per_epoch
    spacing = math.ceil(epochs / CURVE_POINTS) * examples.steps_per_epoch
    saved = time.monotonic()
    began = saved - seconds
    bar = tqdm(None, "Training", examples.steps, initial=step, mininterval=1, delay=quiet_seconds)
    with bar:
        while step < examples.steps:
            first, step, total = step, min(step + spacing, examples.steps), 0.0
            for index in range(first, step):
                total += float(train_step(*map(tf.constant, examples.batch(index))))
                bar.update()
            if not math.isfinite(total):
                raise EdgeascError("Training diverged. Lower `training.learning_rate`.")
            if step == examples.steps:
                _settle_statistics(network, examples)
            loss, accuracy = _loss_and_accuracy(logits(validation[0]), validation[1])
            epoch = step / examples.steps_per_epoch
            curve.append(CurvePoint(step, epoch, total / (step - first), loss, accuracy))
            bar.set_postfix_str(f"validation {accuracy:.0%}", refresh=False)
            late = time.time() > deadline and step < examples.steps
            if late or time.monotonic() - saved > CHECKPOINT_SECONDS:
                _save(checkpoint, variables, curve, time.monotonic() - began)
                saved = time.monotonic()
            if late:
                raise TimeoutError
    return tuple(curve), time.monotonic() - began


def logits_function(network: Any) -> Callable[[Floats], Floats]:
    """Return the float network as a function of any number of inputs."""
    graph = tf.function(lambda inputs: network(inputs, training=False), autograph=False)
    function = graph.get_concrete_function(tf.TensorSpec(network.input_shape))

    def logits(inputs: Floats) -> Floats:
        starts = range(0, len(inputs), _INFERENCE_BATCH)
        batches = (tf.constant(inputs[at : at + _INFERENCE_BATCH]) for at in starts)
        return np.concatenate([function(batch).numpy() for batch in batches])

    return logits


def _step_function(network: Any, optimizer: Any) -> Any:
    def step(inputs: Any, shares: Any) -> Any:
        with tf.GradientTape() as tape:
            logits = network(inputs, training=True)
            loss = -tf.reduce_mean(tf.reduce_sum(shares * tf.nn.log_softmax(logits), axis=1))
            loss += sum(network.losses)
        weights = network.trainable_variables
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    signature = tf.TensorSpec(network.input_shape), tf.TensorSpec(network.output_shape)
    return tf.function(step, autograph=False).get_concrete_function(*signature)


def _settle_statistics(network: Any, examples: Examples) -> None:
    """Measure batch statistics anew, if the training was too short for their moving averages.

    They would still hold part of their first values, and the network would score near chance.
    """
    momenta = {layer: layer.momentum for layer in _normalisations(network)}
    if max(momenta.values(), default=0) ** examples.steps <= _UNSETTLED_SHARE:
        return
    for count, step in enumerate(range(examples.steps)[-_SETTLING_BATCHES:]):
        for layer in momenta:
            layer.momentum = count / (count + 1)  # a plain mean
        network(tf.constant(examples.batch(step)[0]), training=True)
    for layer, momentum in momenta.items():
        layer.momentum = momentum


def _normalisations(layer: Any) -> Iterator[Any]:
    if isinstance(layer, keras.layers.BatchNormalization):
        yield layer
    for part in layer.layers if isinstance(layer, keras.Model) else vars(layer).values():
        if isinstance(part, keras.Layer):
            yield from _normalisations(part)


def _loss_and_accuracy(logits: Floats, truth: Indices) -> tuple[float, float]:
    loss = -log_softmax(logits, axis=1)[np.arange(len(truth)), truth].mean()
    return float(loss), float(np.mean(logits.argmax(axis=1) == truth))


def _save(path: Path, variables: Sequence[Any], curve: list[CurvePoint], seconds: float) -> None:
    state = np.array(msgspec.json.encode((VERSION, curve, seconds)))
    with storage.replacing(path) as partial:
        np.savez(partial, *(variable.numpy() for variable in variables), state=state)


def _restore(path: Path, variables: Sequence[Any]) -> tuple[list[CurvePoint], float]:
    """Load a checkpoint. One that is missing or unreadable only means starting again."""
    try:
        with path.open("rb") as file, np.load(file) as stored:
            kind = tuple[int, list[CurvePoint], float]
            version, curve, seconds = msgspec.json.decode(stored["state"].item(), type=kind)
            values = [stored[f"arr_{index}"] for index in range(len(variables))]
    except (FileNotFoundError, EOFError, KeyError, ValueError, zipfile.BadZipFile):
        return [], 0.0
    if version != VERSION or [v.shape for v in values] != [tuple(v.shape) for v in variables]:
        return [], 0.0
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
    return curve, seconds
