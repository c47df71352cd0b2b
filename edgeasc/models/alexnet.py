"""The AlexNet family: one series network, varied along the axes of the domestic-sounds paper."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from edgeasc.models.family_layers import CrossChannelNormalisation, convolution, scaled
from edgeasc.models.family_settings import FamilySettings
from edgeasc.models.runtime import keras
from firmware_gen.errors import EdgeascError

_ORIGINAL = {"activations": ("relu",), "removed": (), "added": (), "dense": (4096, 4096)}
_MODIFIED = _ORIGINAL | {"activations": ("leaky",), "dense": (384, 172)}
PRESETS = {
    "alexnet": _ORIGINAL,
    "alexnet-20": _ORIGINAL | {"removed": ("conv4",), "dense": (4096,)},
    "malexnet-27": _MODIFIED | {"added": (128,)},
    "malexnet-33": _MODIFIED | {"added": (128, 64)},
}
_DENSE_INPUTS = (9216, 4096)  # of AlexNet's hidden dense layers: what uniform scaling divides
_ACTIVATIONS: dict[str, Callable[[], Any]] = {
    "relu": keras.layers.ReLU,
    "leaky": lambda: keras.layers.LeakyReLU(0.01),
    "clipped": lambda: keras.layers.ReLU(6),
    "elu": keras.layers.ELU,
    "tanh": lambda: keras.layers.Activation("tanh"),
}


def alexnet(preset: str, family: FamilySettings, width: float, image: Any, classes: int) -> Any:
    """Return the logits of a preset, changed by whatever `family` sets."""
    unset = {key: value for key, value in PRESETS[preset].items() if getattr(family, key) is None}
    family = msgspec.structs.replace(family, **unset)
    _check_size(image.shape[1:3], family)
    x = image
    for layer in (*_convolutions(family, width), *_dense_layers(family, width)):
        x = layer(x)
    return keras.layers.Dense(classes, name="fc8")(x)


def _check_size(shape: tuple[int, int], family: FamilySettings) -> None:
    least = family.stem_kernel + 14 * family.stem_stride  # three poolings take 15 values to one
    if min(shape) < least:
        raise EdgeascError(
            f"The network's input is {shape[0]} x {shape[1]}, and this AlexNet needs at least "
            f"{least} x {least}. Enlarge the features, or lower `network.family.stem_stride`."
        )


def _convolutions(family: FamilySettings, width: float) -> Iterator[Any]:
    def stage(name: str, filters: int, size: int, **options: Any) -> Iterator[Any]:
        if name in (family.removed or ()):
            return
        batch = family.normalisation == "batch"
        yield convolution(scaled(filters, width), size, use_bias=not batch, name=name, **options)
        if batch:
            yield keras.layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")
        yield from _activations(family)
        if family.normalisation == "cross-channel" and name in ("conv1", "conv2"):
            yield CrossChannelNormalisation()

    yield from stage("conv1", 96, family.stem_kernel, strides=family.stem_stride, padding="valid")
    yield keras.layers.MaxPooling2D(3, 2)
    yield from stage("conv2", 256, 5, groups=2)
    yield keras.layers.MaxPooling2D(3, 2)
    yield from stage("conv3", 384, 3)
    for number, filters in enumerate((384, 256, *(family.added or ())), start=4):
        yield from stage(f"conv{number}", filters, 3, groups=2)
    yield keras.layers.MaxPooling2D(3, 2)


def _dense_layers(family: FamilySettings, width: float) -> Iterator[Any]:
    sizes = family.dense or ()
    if divisor := family.dense_divisor:
        sizes = tuple(2 * math.ceil(size / divisor / 2) for size in _DENSE_INPUTS[: len(sizes)])
    yield keras.layers.Flatten()
    for number, size in enumerate(sizes, start=6):
        units = scaled(size, width, multiple=1)
        yield keras.layers.Dense(units, kernel_initializer="he_normal", name=f"fc{number}")
        yield from _activations(family)
        yield keras.layers.Dropout(family.dropout)


def _activations(family: FamilySettings) -> Iterator[Any]:
    return (_ACTIVATIONS[name]() for name in family.activations or ())
