"""A compiled model, built for this computer."""

import ctypes

import numpy as np
from numpy.typing import NDArray

from firmware_gen.compiler.compile import compile_model
from firmware_gen.errors import EdgeascError
from firmware_gen.toolchain import host_library


class HostModel:
    """Runs the generated portable C, so its outputs are the board's and TFLite Micro's."""

    def __init__(self, model: bytes) -> None:
        compiled = compile_model(model, cpu="portable", optimize="size")
        self.input, self.output = compiled.input, compiled.output
        self._arena_bytes = compiled.arena_bytes
        self._invoke = host_library(compiled.files).model_invoke
        self._invoke.argtypes, self._invoke.restype = [ctypes.c_void_p] * 3, None

    def __call__(self, inputs: NDArray[np.int8]) -> NDArray[np.int8]:
        """Map `n` inputs, each of the model's input size, to an array of shape (n, outputs)."""
        if inputs.dtype != np.int8 or inputs.size != len(inputs) * self.input.size:
            raise EdgeascError(
                f"The model takes int8 inputs of the shape {self.input.shape}, "
                f"not {inputs.dtype} of the shape {inputs.shape[1:]}."
            )
        # Fresh arrays are aligned as the C requires; the rows of a batch need not be.
        sizes = self.input.size, self.output.size, self._arena_bytes
        one, result, _ = buffers = [np.empty(size, np.int8) for size in sizes]
        addresses = [buffer.ctypes.data for buffer in buffers]
        outputs = np.empty((len(inputs), self.output.size), np.int8)
        for i, values in enumerate(inputs):
            one[:] = values.ravel()
            self._invoke(*addresses)
            outputs[i] = result
        return outputs
