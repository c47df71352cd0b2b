"""Architectures as users write them: some good, and some that must be refused."""

import keras
import numpy as np
from keras import layers


def small(input_shape, classes):
    return keras.Sequential(
        [
            keras.Input(input_shape),
            layers.Conv2D(4, 3, strides=2, activation="relu"),
            layers.Flatten(),
            layers.Dense(classes, activation="softmax"),
        ]
    )


def with_softmax_layer(input_shape, classes):
    stack = [layers.Flatten(), layers.Dense(classes), layers.Softmax()]
    return keras.Sequential([keras.Input(input_shape), *stack])


def with_sine(input_shape, classes):
    features = keras.Input(input_shape)
    return keras.Model(features, layers.Dense(classes)(layers.Flatten()(keras.ops.sin(features))))


def recurrent(input_shape, classes):
    stack = [layers.Reshape(input_shape[:2]), layers.LSTM(4), layers.Dense(classes)]
    return keras.Sequential([keras.Input(input_shape), *stack])


def wrong_outputs(input_shape, classes):
    return small(input_shape, classes + 1)


def fragile(input_shape, classes):
    """Its logits share one int8 tensor with values a million times larger."""
    features = keras.Input(input_shape)
    spectrum = layers.Flatten()(layers.MaxPooling2D((input_shape[0], 1))(features))
    eye = np.eye(classes)
    x = layers.Dense(classes)(spectrum)
    for kernel in (np.hstack([eye, 1e6 * eye]), np.vstack([eye, 0 * eye])):
        fixed = layers.Dense(kernel.shape[1], use_bias=False, trainable=False)
        x = fixed(x)
        fixed.set_weights([kernel])
    return keras.Model(features, x)


def with_sigmoid(input_shape, classes):
    stack = [layers.Flatten(), layers.Dense(classes, activation="sigmoid")]
    return keras.Sequential([keras.Input(input_shape), *stack])


def with_nested_softmax(input_shape, classes):
    return keras.Sequential([keras.Input(input_shape), small(input_shape, classes)])


def with_softmax_operator(input_shape, classes):
    features = keras.Input(input_shape)
    logits = layers.Dense(classes)(layers.Flatten()(features))
    return keras.Model(features, keras.ops.softmax(logits))


def with_named_outputs(input_shape, classes):
    features = keras.Input(input_shape)
    return keras.Model(features, {"scene": layers.Dense(classes)(layers.Flatten()(features))})


def deep(input_shape, classes):
    """Its signal fades layer by layer, until batch normalisation has seen some data."""
    stack = [keras.Input(input_shape), layers.Conv2D(64, 3, strides=4)]
    for _ in range(14):
        stack += [layers.DepthwiseConv2D(3, padding="same"), layers.BatchNormalization()]
    return keras.Sequential([*stack, layers.GlobalAveragePooling2D(), layers.Dense(classes)])
