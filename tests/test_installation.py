"""The Makefile and the wheel, as a user meets them."""

import json
import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.device.runs import make_run

ROOT = Path(__file__).parents[1]


def make_would_run(*arguments):
    command = ["make", "--no-print-directory", "-n", "-o", ".venv/has-train", *arguments]
    environment = {"PATH": os.environ["PATH"]}
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    return [shlex.split(line)[1:] for line in done.stdout.splitlines()]


def test_make_passes_only_what_is_set():
    assert make_would_run("dataset", "model", "export", "BOARD=nano33ble") == [
        ["dataset", "--run=runs/default"],
        ["train", "--run=runs/default"],
        ["export", "--run=runs/default", "--board=nano33ble"],
    ]


@pytest.mark.parametrize("text", ["my  clips", 'it\'s $(x); `y` "z" %', "-a,b", "a ~/b"])
def test_make_passes_text_as_text(text):
    (words,) = make_would_run("dataset", f"DATA={text}", f"RUN={text}")
    assert words == ["dataset", f"--run={text}", "--", text]


def test_make_expands_the_home_folder():
    assert make_would_run("dataset", "DATA=~/my clips")[0][-1] == "$HOME/my clips"


def test_the_wheel_exports_and_verifies_without_tensorflow_or_the_checkout(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    site = tmp_path / "site packages"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    assert sorted(p.name for p in site.iterdir() if "-" not in p.name) == [
        "edgeasc",
        "firmware_gen",
    ]
    (site / "sitecustomize.py").write_text("import sys; sys.modules['tensorflow'] = None")

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(site)}
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    assert str(site) in run("-c", "import firmware_gen as f; print(f.__file__)").stdout
    options = ["--run", make_run(tmp_path), "--json"]
    assert run("-m", "edgeasc", "export", *options, "--board", "xiao_nrf52840").returncode == 0
    assert json.loads(run("-m", "edgeasc", "verify", *options).stdout)["exact_clips"] == 3
    (tmp_path / "wider.toml").write_text("[network]\nwidth = 2.0")
    refusal = run("-m", "edgeasc", "train", *options, "--recipe", tmp_path / "wider.toml")
    assert "`train` extra" in refusal.stderr
    assert "Traceback" not in refusal.stderr


def test_help_loads_no_heavy_library():
    code = "import sys, edgeasc.cli.main; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"numpy", "scipy", "numba", "tensorflow", "matplotlib"} & set(loaded.split())
