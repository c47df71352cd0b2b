"""The layers that the image networks share.

TensorFlow's CPU gradients of grouped convolution and of cross-channel normalisation are missing
or slow. So these layers train as equal sums of common operators, and convert as the one TFLite
operator that they stand for.
"""

from typing import Any

import numpy as np

from edgeasc.models.runtime import keras, tf


def scaled(channels: int, width: float, *, multiple: int = 4) -> int:
    """Scale a number of channels, to a multiple that splits into groups."""
    return max(round(channels * width / multiple), 1) * multiple


class GroupedConv2D(keras.layers.Conv2D):
    """A convolution, without an activation, whose filters each see one group of the channels."""

    def call(self, inputs: Any, training: bool = False) -> Any:
        def convolve(channels: Any, filters: Any) -> Any:
            return tf.nn.conv2d(channels, filters, self.strides, self.padding.upper())

        if training:
            pieces = (tf.split(whole, self.groups, axis=-1) for whole in (inputs, self.kernel))
            joined = tf.concat(list(map(convolve, *pieces)), axis=-1)
        else:
            joined = convolve(inputs, self.kernel)
        return tf.nn.bias_add(joined, self.bias) if self.use_bias else joined


class CrossChannelNormalisation(keras.layers.Layer):
    """AlexNet's local response normalisation: x / (1 + 1e-4 * mean of x^2 over 5 channels)^0.75."""

    RADIUS = 2
    ALPHA = 1e-4 / 5
    BETA = 0.75

    def call(self, inputs: Any, training: bool = False) -> Any:
        if not training:
            return tf.nn.local_response_normalization(inputs, self.RADIUS, 1, self.ALPHA, self.BETA)
        channels = np.arange(inputs.shape[-1])
        neighbours = abs(channels - channels[:, None]) <= self.RADIUS
        energy = tf.tensordot(tf.square(inputs), (self.ALPHA * neighbours).astype(np.float32), 1)
        return inputs * tf.exp(-self.BETA * tf.math.log(1 + energy))

    def compute_output_shape(self, input_shape: Any) -> Any:
        return input_shape


def convolution(filters: int, size: int, *, groups: int = 1, **options: Any) -> Any:
    """Return a convolution that keeps its input's size, initialised for training from scratch."""
    kind = GroupedConv2D if groups > 1 else keras.layers.Conv2D
    options = {"padding": "same", "kernel_initializer": "he_normal"} | options
    return kind(filters, size, groups=groups, **options)
