"""The image networks at full size: that they train, how fast, and their size as TFLite."""

import time
from typing import get_args

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from tabulate import tabulate

from benchmarks.timing import best_seconds
from edgeasc.dsp.images import feature_images
from edgeasc.models.family_settings import AlexNetPreset, CompactNetwork
from edgeasc.models.optimizers import make_optimizer
from edgeasc.models.quantize import float_operators, quantize
from edgeasc.models.runtime import keras, tf
from edgeasc.models.training import new_network
from edgeasc.recipe import load_recipe, revise

CLASSES = 11
STEPS = 20


def tone_bursts(recipe):
    """Return the scalogram image of one burst in noise for each class, each at its own pitch."""
    random, seconds = np.random.default_rng(0), np.arange(80000) / 16000
    pitches = np.geomspace(100, 6000, CLASSES)[:, None]
    bursts = np.sin(2 * np.pi * pitches * seconds) * (
        seconds % 1 < np.linspace(0.1, 1, CLASSES)[:, None]
    )
    pcm = (8000 * bursts + random.normal(0, 100, bursts.shape)).astype(np.int16)
    return feature_images(pcm, recipe.image)[..., None]


def measure(recipe, images):
    network, optimizer = new_network(recipe, CLASSES), make_optimizer(recipe.training, STEPS)
    weights = network.trainable_variables
    optimizer.build(weights)

    @tf.function(autograph=False)
    def step():
        with tf.GradientTape() as tape:
            logits = network(images, training=True)
            losses = keras.losses.categorical_crossentropy(np.eye(CLASSES), logits, True)
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    losses = [float(step())]
    start = time.process_time()
    losses += [float(step()) for _ in range(STEPS - 1)]
    rate = CLASSES * (STEPS - 1) / (time.process_time() - start)
    model = quantize(network, images)
    interpreter = Interpreter(model_content=model, num_threads=1)
    interpreter.allocate_tensors()
    return {
        "network": recipe.network.architecture,
        "parameters": network.count_params(),
        "float MB": 4 * network.count_params() / 1e6,
        "TFLite MB": len(model) / 1e6,
        "first loss": losses[0],
        "last loss": losses[-1],
        "images/CPU s": rate,
        "inference ms": 1000 * best_seconds(interpreter.invoke)[0],
        "left in float": ", ".join(float_operators(model)),
    }


def main():
    paper = load_recipe("domestic-paper")
    images = tone_bursts(paper)
    names = (*get_args(AlexNetPreset), *get_args(CompactNetwork))
    # Over so few steps, dropout's noise would hide the fall of the loss.
    networks = ({"architecture": name, "family": {"dropout": 0.0}} for name in names)
    rows = [measure(revise(paper, {"network": network}), images) for network in networks]
    print(f"{STEPS} steps on one batch of {CLASSES} scalograms of 227 x 227\n")
    print(tabulate(rows, "keys", floatfmt=".2f", intfmt=","))
