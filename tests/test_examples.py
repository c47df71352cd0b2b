"""The Python examples. `tests/library` builds the C one."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from benchmarks import networks
from tests.compiler.oracle import tflite_micro
from tests.models.corpus import recipe_file, write_corpus

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *arguments):
    done = subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_cut_recording(tmp_path):
    t = np.arange(6 * 44_100) / 44_100
    tone = 0.3 * np.sin(2 * np.pi * 1000 * t) * (np.abs(t - 4) < 0.25)
    soundfile.write(tmp_path / "tone.wav", tone, 44_100)
    start, stop, hertz = map(
        float, re.findall(r"[\d.]+", run("cut_recording.py", tmp_path / "tone.wav"))
    )
    assert start < 3.75 < 4.25 < stop
    assert hertz == 1000


def test_compile_model(tmp_path):
    model = networks.plain_stack()
    (tmp_path / "model.tflite").write_bytes(model)
    lines = run("compile_model.py", tmp_path / "model.tflite").splitlines()
    assert "instructions" in lines[0]
    assert "does not fit" in lines[3]
    (expected,) = tflite_micro(model, np.zeros((1, 1, 64, 40, 1), np.int8))
    assert lines[4].endswith(str(expected.tolist()))


def test_train_and_export_then_verify(cli, tmp_path):
    corpus, recipe = write_corpus(tmp_path / "tones"), recipe_file(tmp_path / "quick.toml")
    assert "bytes of RAM" in run("train_and_export.py", corpus, tmp_path / "run", recipe)
    verified = cli.json("verify", "--run", tmp_path / "run", "--clips", 6)
    assert (verified["board"], verified["exact_clips"]) == ("nucleo_g0b1re", 6)
    assert verified["accuracy"] > 0.8
