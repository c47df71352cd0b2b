"""The networks by name. Each maps features of shape (rows, columns, 1) to logits."""

import importlib
import math
import runpy
from collections.abc import Callable
from typing import Any

import click

from edgeasc.models.family import build_family
from edgeasc.models.runtime import keras, tf
from edgeasc.models.settings import IMAGE_ARCHITECTURES, NetworkSettings
from firmware_gen.errors import EdgeascError

Shape = tuple[int, ...]
layers = keras.layers
_SQUASHING = ("softmax", "sigmoid")


def build_network(settings: NetworkSettings, shape: Shape, classes: int) -> Any:
    """Return an untrained Keras model. This runs the user's code, if the recipe names any."""
    try:
        return _BUILDERS.get(settings.architecture, _users_own)(settings, shape, classes)
    except ValueError as error:
        raise EdgeascError(
            f"The {settings.architecture} network cannot take features of {shape[0]} x {shape[1]}: "
            f"{str(error).splitlines()[0]} Change `[frontend]` or `network.architecture`."
        ) from None


def _paper(settings: NetworkSettings, shape: Shape, classes: int) -> Any:
    """Table II of de Souza and others. Its resizing and normalisation are the front end's."""
    stack = [
        keras.Input(shape),
        layers.Conv2D(64, 3, activation="relu", name="conv1"),
        layers.Conv2D(32, 3, activation="relu", name="conv2"),
        layers.MaxPooling2D(name="pool"),
        layers.Flatten(name="flatten"),
        layers.Dense(32, activation="relu", name="dense"),
        layers.Dense(classes, name="logits"),
    ]
    return keras.Sequential(stack, name="paper")


class Block(keras.layers.Layer):
    """Convolution, batch normalisation, ReLU and max pooling.

    The normalisation has no scale of its own, so it is increasing and commutes with the pooling.
    Training pools first, which leaves less to normalise. Inference pools last, which lets the
    converter fold the normalisation into the convolution.
    """

    def __init__(
        self, channels: int, kernel: Shape, *, pool: Shape = (1, 1), name: str, **options: Any
    ) -> None:
        super().__init__(name=name)
        options = {"padding": "same", "use_bias": False, "name": "conv", **options}
        self.convolve = layers.Conv2D(channels, kernel, **options)
        self.normalise = layers.BatchNormalization(momentum=0.95, scale=False, name="norm")
        self.pool = layers.MaxPooling2D(pool, padding="same") if pool != (1, 1) else None

    def build(self, shape: Shape) -> None:
        self.convolve.build(shape)
        self.normalise.build(self.convolve.compute_output_shape(shape))

    def call(self, x: Any, training: bool = False) -> Any:
        x, pool = self.convolve(x), self.pool or (lambda unpooled: unpooled)
        if training:
            return keras.ops.relu(self.normalise(pool(x), training=True))
        return pool(keras.ops.relu(self.normalise(x, training=False)))


def _compact(settings: NetworkSettings, shape: Shape, classes: int) -> Any:
    """Plain convolutions, which cost our kernels least, and then statistics over time."""

    def wide(channels: int) -> int:
        return 4 * math.ceil(channels * settings.width / 4)

    x = features = keras.Input(shape)
    x = Block(wide(16), (4, 4), strides=2, pool=(2, 1), name="conv1")(x)
    x = Block(wide(16), (3, 3), pool=(2, 2), name="conv2")(x)
    x = Block(wide(32), (3, 3), pool=(1, 2), name="conv3")(x)
    x = Block(wide(32), (3, 3), pool=(2, 1), name="conv4")(x)
    x = Block(wide(64), (min(3, x.shape[1]), x.shape[2]), padding="valid", name="conv5")(x)
    x = layers.Concatenate()([layers.GlobalAveragePooling2D()(x), layers.GlobalMaxPooling2D()(x)])
    logits = layers.Dense(classes, name="logits")(layers.Dropout(0.2)(x))
    return keras.Model(features, logits, name="compact")


def _users_own(settings: NetworkSettings, shape: Shape, classes: int) -> Any:
    name = settings.architecture
    try:
        network = _load(name)(shape, classes)
        shapes = getattr(network, "input_shape", None), getattr(network, "output_shape", None)
        if shapes != ((None, *shape), (None, classes)):
            raise EdgeascError(
                f"The architecture {name} must return a Keras model from `keras.Input({shape})` to "
                f"{classes} logits. Its input and output are {shapes[0]} and {shapes[1]}."
            )
        return _with_logits(network, name)
    except EdgeascError:
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(click.unstyle(str(error)).split("\n\n")[:2]).strip(" .\n")
        raise EdgeascError(
            f"The architecture {name} failed: {type(error).__name__}: {cause}. It must "
            "be a function of (input_shape, classes) that returns a Keras model."
        ) from None


def _load(name: str) -> Any:
    source, _, function = name.rpartition(":")
    names = (
        runpy.run_path(source) if source.endswith(".py") else vars(importlib.import_module(source))
    )
    if function not in names:
        raise NameError(f"it defines no {function!r}")
    return names[function]


def _with_logits(network: Any, name: str) -> Any:
    """Take a final softmax or sigmoid off, since a softmax on top would flatten every score."""
    if not _gives_probabilities(network):
        return network
    last = network.layers[-1]
    if isinstance(last, layers.Softmax):
        network = keras.Model(network.inputs[0], last.input)
    elif getattr(getattr(last, "activation", None), "__name__", "").startswith(_SQUASHING):
        last.activation = keras.activations.linear
    if _gives_probabilities(network):
        raise EdgeascError(
            f"The architecture {name} ends in a softmax or a sigmoid that is not its own last "
            "layer. Remove it: edgeasc adds the softmax."
        )
    return network


def _gives_probabilities(network: Any) -> bool:
    """Trace the network as a training will, and look at the operator that makes its output."""
    function = tf.function(lambda x: tf.identity(network(x, training=True)), autograph=False)
    (output,) = function.get_concrete_function(tf.TensorSpec(network.input_shape)).outputs
    while output.op.type in ("Identity", "Reshape", "Squeeze"):
        output = output.op.inputs[0]
    return output.op.type.lower() in _SQUASHING


_BUILDERS: dict[str, Callable[[NetworkSettings, Shape, int], Any]] = {
    "compact": _compact,
    "paper": _paper,
    **dict.fromkeys(IMAGE_ARCHITECTURES, build_family),
}
