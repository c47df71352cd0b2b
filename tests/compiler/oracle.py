"""TFLite Micro's answers."""

import numpy as np
import pytest


def inputs_for(shape, count=3):
    """Noise of several spreads, then the saturated cases."""
    rng = np.random.default_rng(1)
    noise = [rng.normal(rng.uniform(-30, 30), rng.uniform(20, 80), shape) for _ in range(count)]
    extremes = [np.full(shape, -128), np.full(shape, 127), rng.choice([-128, 127], shape)]
    return np.clip(noise + extremes, -128, 127).astype(np.int8)


def tflite_micro(model, inputs):
    runtime = pytest.importorskip("tflite_micro.python.tflite_micro.runtime")
    interpreter = runtime.Interpreter.from_bytes(model, arena_size=8 << 20)
    outputs = []
    for x in inputs:
        interpreter.set_input(x, 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0).ravel().copy())
    return np.array(outputs)
