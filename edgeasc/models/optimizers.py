"""Optimizers and learning-rate schedules."""

from typing import Any

from edgeasc.models.runtime import keras, tf
from edgeasc.models.settings import TrainingSettings

_WARM_UP_SHARE = 0.05
_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)


class Muon(keras.optimizers.AdamW):
    """Muon for convolution kernels, and AdamW for everything else.

    Muon (Jordan et al., 2024) steps along the nearest orthogonal matrix to the momentum. Keras's
    own version passes over convolutions. The step is scaled to the size of AdamW's, so that one
    learning rate serves both. Kernels that read a single channel stay with AdamW.
    """

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        if len(variable.shape) != 4 or min(variable.shape[2:]) == 1:
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        moved = _MOMENTUM * momentum + gradient
        self.assign(momentum, moved)
        ahead = tf.reshape(gradient + _MOMENTUM * moved, (-1, variable.shape[-1]))
        size = 0.2 * max(ahead.shape) ** 0.5 * learning_rate
        self.assign_sub(variable, size * tf.reshape(orthogonalised(ahead), variable.shape))


def orthogonalised(matrix: Any) -> Any:
    """Bring a matrix's singular values near 1, with five Newton-Schulz steps."""
    a, b, c = _NEWTON_SCHULZ
    tall = matrix.shape[0] > matrix.shape[1]
    identity = tf.eye(min(matrix.shape))
    x = matrix / (tf.norm(matrix) + 1e-7)
    for _ in range(5):
        gram = tf.matmul(x, x, transpose_a=tall, transpose_b=not tall)
        factor = a * identity + gram @ (b * identity + c * gram)
        x = x @ factor if tall else factor @ x
    return x


def make_optimizer(settings: TrainingSettings, steps: int) -> Any:
    """Return the recipe's optimizer, for a training of `steps` steps."""
    rate: Any = settings.learning_rate
    if settings.schedule == "linear":
        rate = _Triangle(settings.learning_rate, steps)
    options = {"learning_rate": rate, "weight_decay": settings.weight_decay}
    if settings.optimizer == "muon":
        optimizer = Muon(**options)
    else:
        options["weight_decay"] = settings.weight_decay or None
        adam = settings.optimizer == "adam"
        optimizer = (
            keras.optimizers.Adam(**options)
            if adam
            else keras.optimizers.SGD(momentum=0.9, **options)
        )
    optimizer.exclude_from_weight_decay(var_names=["bias", "beta", "gamma"])
    return optimizer


class _Triangle(keras.optimizers.schedules.LearningRateSchedule):
    """A short rise to the peak rate, and a straight fall to zero."""

    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def __call__(self, step: Any) -> Any:
        done = (tf.cast(step, tf.float32) + 0.5) / self.steps
        return self.peak * tf.minimum(done / _WARM_UP_SHARE, (1 - done) / (1 - _WARM_UP_SHARE))
