"""The image networks by name: the AlexNet family, and the compact networks set against it."""

from typing import Any

from edgeasc.models.alexnet import PRESETS, alexnet
from edgeasc.models.family_layers import convolution, scaled
from edgeasc.models.runtime import keras
from edgeasc.models.settings import NetworkSettings
from firmware_gen.errors import EdgeascError

_SMALLEST_SIDE = 32
_SHUFFLE_GROUPS = 4
_MOMENTUM = 0.9  # of batch statistics; Keras's own suits runs of a million steps


def build_family(network: NetworkSettings, input_shape: tuple[int, ...], classes: int) -> Any:
    """Return an untrained Keras model from (rows, columns, channels) features to logits."""
    name, image = network.architecture, keras.Input(input_shape)
    if name in PRESETS:
        logits = alexnet(name, network.family, network.width, image, classes)
    elif min(input_shape[:2]) < _SMALLEST_SIDE:
        raise EdgeascError(
            f"The network's input is {input_shape[0]} x {input_shape[1]}, and {name} needs at "
            f"least {_SMALLEST_SIDE} x {_SMALLEST_SIDE}. Enlarge the features."
        )
    else:
        logits = _COMPACT[name](image, network.width, classes)
    model = keras.Model(image, logits, name=name)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = _MOMENTUM
    return model


def _squeezenet(image: Any, width: float, classes: int) -> Any:
    """SqueezeNet 1.1 (Iandola and others, 2016)."""
    x = convolution(scaled(64, width), 3, strides=2, padding="valid", name="conv1")(image)
    x = keras.layers.ReLU()(x)
    for number, squeeze in enumerate((16, 16, 32, 32, 48, 48, 64, 64), start=2):
        if number in (2, 4, 6):
            x = keras.layers.MaxPooling2D(3, 2)(x)
        x = convolution(scaled(squeeze, width), 1, activation="relu", name=f"fire{number}")(x)
        filters = scaled(4 * squeeze, width)
        x = keras.layers.Concatenate()(
            [
                convolution(filters, size, activation="relu", name=f"fire{number}_{size}")(x)
                for size in (1, 3)
            ]
        )
    # The original has a ReLU here, which from scratch can leave a class with no gradient.
    x = keras.layers.Conv2D(classes, 1, name="conv10")(keras.layers.Dropout(0.5)(x))
    return keras.layers.GlobalAveragePooling2D()(x)


def _shufflenet(image: Any, width: float, classes: int) -> Any:
    """ShuffleNet 1x with four groups (Zhang and others, 2018)."""
    x = _normalised(convolution(24, 3, strides=2, use_bias=False, name="conv1"), image)
    x = keras.layers.MaxPooling2D(3, 2, padding="same")(keras.layers.ReLU()(x))
    for stage, (channels, units) in enumerate(((272, 4), (544, 8), (1088, 4)), start=2):
        channels = max(scaled(channels, width, multiple=4 * _SHUFFLE_GROUPS), x.shape[-1] + 8)
        for unit in range(units):
            x = _shuffle_unit(x, channels, f"stage{stage}_{unit}")
    return keras.layers.Dense(classes, name="output")(keras.layers.GlobalAveragePooling2D()(x))


def _shuffle_unit(x: Any, channels: int, name: str) -> Any:
    """Add a residual, or where the channels grow, halve the size and append the new ones."""

    def pointwise(y: Any, filters: int, groups: int, suffix: str) -> Any:
        layer = convolution(filters, 1, groups=groups, use_bias=False, name=f"{name}_{suffix}")
        return _normalised(layer, y)

    grown = channels - x.shape[-1]
    narrow = scaled(channels, 1 / 4, multiple=_SHUFFLE_GROUPS)
    y = pointwise(x, narrow, 1 if name == "stage2_0" else _SHUFFLE_GROUPS, "narrow")
    y = _shuffled(keras.layers.ReLU()(y))
    depthwise = keras.layers.DepthwiseConv2D(
        3, 2 if grown else 1, "same", use_bias=False, name=f"{name}_depthwise"
    )
    y = pointwise(_normalised(depthwise, y), grown or channels, _SHUFFLE_GROUPS, "wide")
    if grown:
        y = keras.layers.Concatenate()([keras.layers.AveragePooling2D(3, 2, "same")(x), y])
    else:
        y = keras.layers.Add()([x, y])
    return keras.layers.ReLU()(y)


def _shuffled(x: Any) -> Any:
    _, rows, columns, channels = x.shape
    x = keras.layers.Reshape((rows * columns, _SHUFFLE_GROUPS, channels // _SHUFFLE_GROUPS))(x)
    return keras.layers.Reshape((rows, columns, channels))(keras.layers.Permute((1, 3, 2))(x))


def _normalised(layer: Any, x: Any) -> Any:
    return keras.layers.BatchNormalization(name=f"{layer.name}_norm")(layer(x))


def _mobilenet(image: Any, width: float, classes: int) -> Any:
    return _application(keras.applications.MobileNetV2, image, classes, alpha=width)


def _nasnet(image: Any, width: float, classes: int) -> Any:
    if width != 1:
        raise EdgeascError("Keras's NASNetMobile comes in one width. Set `network.width` to 1.")
    return _application(keras.applications.NASNetMobile, image, classes)


def _application(make: Any, image: Any, classes: int, **options: float) -> Any:
    return make(
        input_tensor=image,
        input_shape=image.shape[1:],
        weights=None,
        classes=classes,
        classifier_activation=None,
        **options,
    ).output


_COMPACT = {
    "squeezenet": _squeezenet,
    "shufflenet": _shufflenet,
    "mobilenet-v2": _mobilenet,
    "nasnet-mobile": _nasnet,
}
