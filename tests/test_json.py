"""With `--json`, standard output is one JSON value, however the command fails."""

import json

import pytest


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        ("train --run nowhere", 1, "nowhere is not a run"),
        ("train", 2, "--run"),
        ("trian", 2, "trian"),
        ("study folds --run new --seeds many", 2, "'many'"),
        ("compile absent.tflite --out c --cpu portable", 2, "absent.tflite"),
        ("listen a.wav --run nowhere --port none", 2, "not both"),
    ],
)
def test_a_failure_is_one_json_value(cli, tmp_path, words, status, cause):
    done = cli.run(*words.split(), "--json", cwd=tmp_path)
    assert done.returncode == status
    assert cause in json.loads(done.stdout)["error"]
    assert cause in done.stderr
    assert not cli.run(*words.split(), cwd=tmp_path).stdout
