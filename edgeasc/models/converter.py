"""The process that runs TensorFlow's converter, which aborts on some networks.

It reads one folder's name a line, as JSON, converts the graph there, and answers with a line.
It ends when its input closes, so it never outlives its parent.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

GRAPH, CALIBRATION, RESULT = "graph.pb", "calibration.npy", "model.tflite"
INPUT, OUTPUT = "features", "Identity"


def convert(folder: Path) -> None:
    """Quantize the frozen graph in `folder`. Operators without an int8 form stay float."""
    from edgeasc.models.runtime import tf

    examples = np.load(folder / CALIBRATION)
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        str(folder / GRAPH), [INPUT], [OUTPUT]
    )
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([example[np.newaxis]] for example in examples)
    converter.inference_input_type = converter.inference_output_type = tf.int8
    converter.target_spec.supported_ops = [
        tf.lite.OpsSet.TFLITE_BUILTINS_INT8,
        tf.lite.OpsSet.TFLITE_BUILTINS,
    ]
    (folder / RESULT).write_bytes(converter.convert())


def serve() -> None:
    """Answer each request with null, or with the converter's complaint."""
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    import edgeasc.models.runtime  # noqa: F401 (loads while the parent trains)

    for line in sys.stdin:
        complaint = None
        try:
            convert(Path(json.loads(line)))
        except Exception as error:
            complaint = str(error)
        print(json.dumps(complaint), file=answers, flush=True)


if __name__ == "__main__":
    serve()
