"""What `make dataset model export` does, as a program.

python train_and_export.py recordings/ runs/mine paper
"""

import sys

from edgeasc.data.build import build_dataset
from edgeasc.export import export_run
from edgeasc.models.stage import train_model
from edgeasc.run import open_run

if __name__ == "__main__":
    recordings, folder, recipe = sys.argv[1:]
    with open_run(folder, recipe=recipe, create=True) as run:
        build_dataset(run, recordings)
        results = train_model(run)
        firmware = export_run(run, "nucleo_g0b1re")
    print(f"int8 accuracy: {results.accuracy('segment', 'int8')}")
    print(f"{firmware.flash_bytes} bytes of flash, {firmware.ram_bytes} bytes of RAM")
