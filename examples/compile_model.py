"""Trade a model's speed against RAM, and run its C on this computer.

python compile_model.py model.tflite
"""

import sys
from pathlib import Path

import numpy as np

from firmware_gen.compiler.compile import DoesNotFit, compile_model
from firmware_gen.compiler.host import HostModel

model = Path(sys.argv[1]).read_bytes()
for ram_bytes in (64_000, 16_000, 4000, 1000):
    try:
        compiled = compile_model(model, cpu="cortex-m4", ram_bytes=ram_bytes)
        print(f"{ram_bytes} bytes: {compiled.instructions} instructions, predicted")
    except DoesNotFit as error:
        print(f"{ram_bytes} bytes: {error}")

host = HostModel(model)
print("output for zeros:", host(np.zeros((1, host.input.size), np.int8))[0].tolist())
