"""`edgeasc predict`."""

import tracemalloc

import numpy as np
import pytest
import soundfile
import soxr
from msgspec.structs import replace

from edgeasc.classifier import load_classifier, save_classifier
from edgeasc.prediction import predict
from edgeasc.recipe import Recipe, recipe_text, revise
from edgeasc.run import MODEL, open_run
from firmware_gen.library.host import HostClassifier
from tests.library.classifiers import AWKWARD_LABELS, classifier, scene

RECIPE = Recipe()


def make_run(path, spec):
    with open_run(path, recipe=RECIPE, create=True) as run, run.write(MODEL, {}) as draft:
        save_classifier(draft.path, spec)
    return path


@pytest.fixture
def run_path(tmp_path):
    return make_run(tmp_path / "a run", classifier())


@pytest.fixture
def wav(tmp_path):
    def write(name, samples, rate=16_000, **options):
        soundfile.write(tmp_path / name, samples, rate, **options)
        return tmp_path / name

    return write


def test_a_classifier_comes_back_from_disk_as_it_was(tmp_path):
    spec = replace(classifier("paper", AWKWARD_LABELS), synthetic=True)
    with open_run(make_run(tmp_path / "run", spec)) as run:
        assert load_classifier(run) == spec
        assert load_classifier(run).fingerprint == spec.fingerprint != classifier().fingerprint


def test_a_clip_gets_the_boards_scores(cli, run_path, wav):
    pcm, host = scene("street", 32_000, 3), HostClassifier(classifier())
    (result,) = cli.json("predict", wav("clip.wav", pcm), "--run", run_path)
    scores = host.scores(host.features(pcm[None]))[0].astype(int)
    assert (result["label"], result["outcome"]) == ("street", "sure")
    assert list(result["probabilities"].values()) == ((scores + 128) / 256).tolist()


def test_clips_get_a_line_and_long_recordings_a_timeline(cli, run_path, wav):
    long = np.concatenate([scene("room", 160_000), scene("alarm", 160_000)])
    dead = np.full(32_000, 32_760, np.int16)
    files = wav("a.flac", scene("alarm", 80_000)), wav("b.wav", dead), wav("c.wav", long)
    lines = cli.run("predict", *files, "--run", run_path).stdout.splitlines()
    assert lines[0].startswith(f"{files[0]}: alarm (")
    assert lines[1:3] == [f"{files[1]}: microphone dead", f"{files[2]}:"]
    assert lines[3].split()[::3] == ["0:00:00.0", "room"]
    start, _, end, label = lines[-1].split()
    assert (end, label) == ("0:00:20.0", "alarm")
    assert 10 <= float(start[-4:]) < 12


def test_every_window_can_be_listed(cli, run_path, wav):
    pcm = scene("room", 64_000)
    (result,) = cli.json("predict", wav("a.wav", pcm), "--run", run_path, "--windows")
    expected = HostClassifier(classifier()).listen([pcm], RECIPE.listen)
    assert [d["scores"] for d in result["decisions"]] == [list(d.scores) for d in expected]


def test_a_bad_file_fails_the_command_but_not_the_other_files(cli, run_path, wav, tmp_path):
    (tmp_path / "notes.wav").write_text("no audio")
    bad = [tmp_path / "notes.wav", tmp_path / "missing.wav", wav("empty.wav", np.zeros(0))]
    done = cli.run("predict", *bad, wav("a.wav", scene("alarm", 32_000)), "--run", run_path)
    assert done.returncode == 1
    assert "a.wav: alarm" in done.stdout
    assert all(path.name in done.stderr for path in bad)


@pytest.mark.parametrize("command", [["export"], ["predict", "a.wav"]], ids=["export", "predict"])
def test_a_front_end_changed_since_training_is_refused(cli, run_path, command):
    changed = revise(RECIPE, {"frontend": {"window": "hamming"}})
    (run_path / "recipe.toml").write_text(recipe_text(changed))
    assert "`frontend.window` was 'hann'" in cli.refusal(*command, "--run", run_path)


def test_other_rates_and_scales_give_the_plain_files_answer(wav):
    host, x = HostClassifier(classifier()), scene("alarm", 48_000) / 32_768
    stereo = np.stack([soxr.resample(x, 16_000, 44_100)] * 2, axis=1)
    assert predict(wav("cd.flac", stereo, 44_100), host, RECIPE).label == "alarm"
    peaked, huge = (wav(f"{k}.wav", x / abs(x).max() * k, subtype="FLOAT") for k in (1, 32_768))
    assert predict(huge, host, RECIPE).probabilities == predict(peaked, host, RECIPE).probabilities


def test_a_short_file_is_padded_with_zeros(wav):
    host, pcm = HostClassifier(classifier()), scene("alarm", 24_000)
    short = predict(wav("short.wav", pcm), host, RECIPE)
    padded = predict(wav("padded.wav", np.pad(pcm, (0, 8000))), host, RECIPE)
    assert (short.seconds, short.probabilities) == (1.5, padded.probabilities)


def test_quiet_windows_do_not_outvote_an_event(wav):
    host = HostClassifier(classifier())
    pcm = np.concatenate([scene("room", 200_000), scene("alarm", 48_000)]) + 3000
    ungated = revise(RECIPE, {"segment": {"gate": 0}})
    assert predict(wav("a.wav", pcm), host, RECIPE).label == "alarm"
    assert predict(wav("a.wav", pcm), host, ungated).label == "room"


def test_memory_does_not_grow_with_the_recording(wav):
    host, minute = HostClassifier(classifier()), scene("street", 960_000)
    peaks = []
    for minutes in (1, 1, 10):  # the first also builds the library
        path = wav("long.wav", np.tile(minute, minutes))
        tracemalloc.start()
        assert len(predict(path, host, RECIPE).timeline) == 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]
