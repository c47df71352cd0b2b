import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Dask's profiler can deadlock a process that has used TensorFlow; see edgeasc/parallel.py.
os.environ["DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED"] = "False"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of public audio (`data/`) and int8 models (`models/`)."""
    if not os.environ.get("EDGEASC_REFERENCE"):
        pytest.skip("EDGEASC_REFERENCE does not name a folder with data/ and models/")
    return Path(os.environ["EDGEASC_REFERENCE"]).resolve()


@pytest.fixture(scope="session")
def system_tool():
    """Return a program's path, or skip the test."""

    def find(name):
        return shutil.which(name) or pytest.skip(f"{name} is not installed")

    return find


class Cli:
    """Runs the `edgeasc` command in a process of its own."""

    def run(self, *arguments, **options):
        command = [sys.executable, "-m", "edgeasc", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, check=False, **options)

    def json(self, *arguments, **options):
        """Expect success, and return the one JSON value printed."""
        done = self.run(*arguments, "--json", **options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def refusal(self, *arguments, **options):
        """Expect a clean failure, and return its message."""
        done = self.run(*arguments, **options)
        assert done.returncode != 0, done.stdout
        assert "Traceback" not in done.stderr, done.stderr
        return done.stderr


@pytest.fixture(scope="session")
def cli():
    return Cli()
