"""A nearest-mean classifier: a real int8 model for any front end, made without TensorFlow."""

import numpy as np

from benchmarks.tflite_builder import Builder
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.library.spec import ClassifierSpec

INPUT_SCALE, INPUT_ZERO_POINT, LOGIT_SCALE = 1 / 32, 5, 1 / 8


def fit(settings, examples: dict[str, np.ndarray], *, per_column=False) -> ClassifierSpec:
    """Return a classifier that gives a clip the label of the nearest of `examples`."""
    pcm = np.stack(list(examples.values()))
    features = HostFrontend(settings, pcm.shape[1])(pcm)
    normalisation = Normalisation.fit(features, per_column=per_column)
    means = normalisation(features).reshape(len(pcm), -1).astype(np.float64)
    sharpness = 8 / (means**2).sum(axis=1).max()
    return ClassifierSpec(
        model=_dense_softmax(sharpness * means, -sharpness / 2 * (means**2).sum(axis=1)),
        frontend=settings,
        samples=pcm.shape[1],
        normalisation=normalisation,
        labels=tuple(examples),
    )


def _dense_softmax(weights: np.ndarray, bias: np.ndarray) -> bytes:
    def constant(values: np.ndarray, kind: str, scale: float) -> int:
        return b.tensor(values.shape, kind, [scale], data=np.round(values / scale))

    classes, size = weights.shape
    b = Builder((1, size))
    b.input = b.value((1, size), INPUT_SCALE, INPUT_ZERO_POINT)  # in place of a random one
    scale = np.abs(weights).max() / 127
    inputs = [
        b.input,
        constant(weights, "INT8", scale),
        constant(bias, "INT32", scale * INPUT_SCALE),
    ]
    logits = b.value((1, classes), LOGIT_SCALE, 0)
    b.operator("FULLY_CONNECTED", inputs, logits, "FullyConnectedOptions")
    return b.finish(b.unary(logits, "SOFTMAX"))
