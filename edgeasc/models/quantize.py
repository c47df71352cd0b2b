"""From a trained Keras network to a full-int8 `.tflite` that ends in a softmax."""

import atexit
import json
import re
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from edgeasc.models import converter
from edgeasc.models.runtime import tf
from firmware_gen.errors import EdgeascError

CALIBRATION_EXAMPLES = 256
_COMMAND = (sys.executable, "-P", "-m", converter.__name__)


class Converter:
    """A converter in a child process, which serves many conversions and is replaced if it dies."""

    def __init__(self, command: tuple[str, ...] = _COMMAND) -> None:
        self._command = command
        self._child: subprocess.Popen[str] | None = None
        self._lock = threading.RLock()
        atexit.register(self.stop)

    def start(self) -> subprocess.Popen[str]:
        """Start the child if need be. It takes seconds to load, so call this before training."""
        with self._lock:
            if self._child is None or self._child.poll() is not None:
                self.stop()
                pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
                self._child = subprocess.Popen(
                    self._command, stdin=pipe, stdout=pipe, stderr=quiet, text=True
                )
            return self._child

    def stop(self) -> None:
        """End the child."""
        if self._child is not None:
            with suppress(BrokenPipeError), self._child as child:
                child.kill()
        self._child = None

    def __call__(self, network: Any, calibration: NDArray[np.float32]) -> bytes:
        """Quantize a network that gives logits, with the ranges that `calibration` reaches."""
        with tempfile.TemporaryDirectory(prefix="edgeasc-") as name:
            folder = Path(name)
            (folder / converter.GRAPH).write_bytes(_frozen(network))
            np.save(folder / converter.CALIBRATION, calibration)
            self._ask(folder)
            return (folder / converter.RESULT).read_bytes()

    def _ask(self, folder: Path) -> None:
        with self._lock:
            child = self.start()
            assert child.stdin and child.stdout
            with suppress(BrokenPipeError):
                print(json.dumps(str(folder)), file=child.stdin, flush=True)
            answer = child.stdout.readline()
            if not answer:
                raise EdgeascError(
                    f"TensorFlow's converter aborted on this network (status {child.wait()}). "
                    "Check that memory did not run out, or replace the network's unusual layers."
                )
        if complaint := json.loads(answer):
            names = sorted(set(re.findall(r"'tf\.(\w+)' op", complaint)))
            cause = f"it has no form for {', '.join(names)}" if names else complaint[:300].strip()
            raise EdgeascError(
                f"TensorFlow's converter refused this network: {cause}. Replace those layers."
            )


quantize = Converter()


def float_operators(model: bytes) -> list[str]:
    """Name the operators that the converter left in floating point."""
    root = schema.ModelT.InitFromPackedBuf(model, 0)
    names = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
    found = {
        names[root.operatorCodes[operator.opcodeIndex].builtinCode]
        for graph in root.subgraphs
        for operator in graph.operators
        if any(graph.tensors[i].type == schema.TensorType.FLOAT32 for i in operator.outputs)
    }
    return sorted(found - {"DEQUANTIZE"})


def require_int8(model: bytes) -> None:
    """Refuse a model that a board could not run in integers."""
    if operators := float_operators(model):
        raise EdgeascError(
            f"The converter left {', '.join(operators)} in floating point, and a board runs int8 "
            "alone. Replace the layers that need them."
        )


def _frozen(network: Any) -> bytes:
    """Return the inference graph with its weights, at a batch of 1 so that shapes are constant."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    function = tf.function(lambda features: tf.nn.softmax(network(features, training=False)))
    signature = tf.TensorSpec((1, *network.input_shape[1:]), name=converter.INPUT)
    frozen = convert_variables_to_constants_v2(function.get_concrete_function(signature))
    graph = frozen.graph.as_graph_def()
    if any(node.op in ("Enter", "While", "StatelessWhile") for node in graph.node):
        raise EdgeascError(
            "The network has a loop, as LSTM and GRU layers do, and loops have no int8 form. "
            "Use convolutions over time instead."
        )
    return graph.SerializeToString(deterministic=True)
