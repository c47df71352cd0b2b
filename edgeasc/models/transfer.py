"""Transfer learning: weights stored by layer name, and learning-rate factors per layer."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from edgeasc import storage
from edgeasc.models.runtime import tf
from firmware_gen.errors import EdgeascError

VERSION = 1


def save_weights(model: Any, path: str | Path) -> None:
    """Store a Keras model's weights as an `.npz` of arrays named like `conv1/kernel`."""
    arrays = {
        name: weight.numpy() for layer in _layers(model).values() for name, weight in layer.items()
    }
    with storage.replacing(Path(path)) as partial, partial.open("wb") as file:
        np.savez(file, version=VERSION, **arrays)


def load_starting_weights(model: Any, path: str | Path) -> list[str]:
    """Fill each layer whose name and shapes the file has, and return those layers' names.

    A first kernel made for colour images is summed over its colours, which is its response to grey.
    """
    stored = _read(path)
    loaded = []
    for index, (layer, weights) in enumerate(_layers(model).items()):
        found = {name: stored[name] for name in weights if name in stored}
        for name, array in found.items():
            if index == 0 and array.shape[2:3] == (3,) and weights[name].shape[2:3] == (1,):
                found[name] = array.sum(axis=2, keepdims=True)
        if all(name in found and found[name].shape == w.shape for name, w in weights.items()):
            for name, weight in weights.items():
                weight.assign(found[name])
            loaded.append(layer)
    if not loaded:
        name, weight = next(iter(next(iter(_layers(model).values())).items()))
        raise EdgeascError(
            f"No layer in {path} fits this network, which begins with `{name}` of shape "
            f"{tuple(weight.shape)}. Give weights of the same architecture and width."
        )
    return loaded


def apply_rate_factors(optimizer: Any, model: Any, factors: Mapping[str, float]) -> None:
    """Make `optimizer` scale its steps for some layers (`conv1`) or weights (`fc8/bias`).

    The step is scaled, not the gradient, whose size Adam and Muon ignore. A factor of 0 freezes.
    """
    layers = _layers(model)
    known = {*layers, *(name for weights in layers.values() for name in weights)}
    if unknown := sorted(set(factors) - known):
        raise EdgeascError(
            f"`training.rate_factors` names {', '.join(unknown)}, which the network lacks. "
            f"Its layers are: {', '.join(layers)}."
        )
    scaled = [
        (weight, factor)
        for layer, weights in layers.items()
        for name, weight in weights.items()
        if weight.trainable and (factor := factors.get(name, factors.get(layer, 1))) != 1
    ]
    plain_apply = optimizer.apply

    def apply(*arguments: Any, **options: Any) -> None:
        before = [tf.identity(weight) for weight, _ in scaled]
        plain_apply(*arguments, **options)
        for (weight, factor), old in zip(scaled, before, strict=True):
            weight.assign(old + factor * (weight - old))

    optimizer.apply = apply


def _layers(model: Any) -> dict[str, dict[str, Any]]:
    """Return each layer's weights by their full names, reaching into nested models."""
    found: dict[str, dict[str, Any]] = {}
    for layer in model.layers:
        if hasattr(layer, "layers"):
            found |= _layers(layer)
        elif layer.weights:
            weights = found[layer.name] = {}
            for index, weight in enumerate(layer.weights):
                name = f"{layer.name}/{weight.name}"  # a composite layer may have several kernels
                weights[f"{name}_{index}" if name in weights else name] = weight
    return found


def _read(path: str | Path) -> dict[str, Any]:
    try:
        with np.load(path) as file:
            stored = dict(file)
        storage.check_version(int(stored.pop("version", VERSION)), VERSION, source=path)
        stored = {name: array.astype(np.float32) for name, array in stored.items()}
    except (ValueError, TypeError, EOFError, AttributeError, zipfile.BadZipFile):
        raise EdgeascError(
            f"{path} is not an .npz file of weights. Write one from a Keras model with "
            "`edgeasc.models.transfer.save_weights`."
        ) from None
    if not all(np.isfinite(array).all() for array in stored.values()):
        raise EdgeascError(f"{path} holds NaN or infinite weights. Give another file.")
    return stored
