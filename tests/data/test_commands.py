import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from matplotlib.image import imread

from edgeasc.data import demo
from edgeasc.data.segmenting import segment_files
from edgeasc.dsp.settings import SegmentSettings
from edgeasc.recipe import load_recipe
from tests.data.corpora import build, class_folders, contents, manifest, noise, record


def whistle(path, at, seconds=6):
    pcm = noise(path.name, seconds) // 10
    pcm[round((at - 0.15) * 16_000) :][:4800] += (
        1000 * np.sin(np.arange(4800)) * np.hanning(4800)
    ).astype(np.int16)
    return record(path, pcm)


def test_segment_prints_and_draws_each_files_cut(cli, tmp_path):
    files = [whistle(tmp_path / "a $b$.wav", 2), whistle(tmp_path / "b.flac", 4.5)]
    found = cli.json("segment", *files)
    assert [row["file"] for row in found] == list(map(str, files))
    assert [(row["start_s"], row["end_s"]) for row in found] == [
        pytest.approx(span, abs=0.05) for span in ((1, 3), (3.5, 5.5))
    ]
    picture = tmp_path / "cut.png"
    assert len(cli.json("segment", files[0], "--count", 2, "--seconds", 1, "--plot", picture)) == 2
    assert imread(picture).std() > 0.1


@pytest.mark.parametrize("pcm", [np.zeros(40_000), noise(0, 0.001)])
def test_silence_and_a_scrap_can_be_drawn(tmp_path, pcm):
    path = record(tmp_path / "a.wav", pcm)
    (found,) = segment_files([path], SegmentSettings(), plot=tmp_path / "a.svg")
    assert found.start_s == 0 and "<svg" in (tmp_path / "a.svg").read_text()


def test_segment_refuses_cleanly(cli, tmp_path):
    path = record(tmp_path / "a.wav")
    before = path.read_bytes()
    assert "jones-park" in cli.refusal("segment", path, "--method", "best")
    assert cli.refusal("segment", "one.wav", path, "two.wav").count("does not exist") == 2
    assert ".png" in cli.refusal("segment", path, "--plot", path)
    assert path.read_bytes() == before


def test_the_demo_says_that_it_is_synthetic(cli, tmp_path):
    done = cli.run("dataset", "--run", tmp_path / "run", "--recipe", "paper")
    assert done.returncode == 0 and "synthetic" in done.stdout
    rows = manifest(tmp_path / "run")
    assert len({(row["label"], row["partition"]) for row in rows}) == 4 * 3
    assert {row["synthetic"] for row in rows} == {"true"}


def test_demo_scenes_are_seeded_quiet_and_not_told_apart_by_level():
    assert np.array_equal(demo.demo_recording("bus", 1, 2), demo.demo_recording("bus", 1, 2))
    levels = np.array(
        [[demo.demo_recording(scene, n, 0).std() for n in range(10)] for scene in demo.SCENES]
    )
    assert (levels > 32768 * 10 ** (-65 / 20)).all() and (levels < 32768 * 10 ** (-15 / 20)).all()
    ordered = levels[np.argsort(np.median(levels, axis=1))]
    assert (ordered[:-1].max(axis=1) > ordered[1:].min(axis=1)).all()


def test_a_killed_build_resumes(cli, tmp_path):
    corpus, run = class_folders(tmp_path / "corpus", count=40, seconds=10), tmp_path / "run"
    journal = run / ".work/cutting/journal.jsonl"
    command = [sys.executable, "-m", "edgeasc", "dataset", corpus, "--run", run]
    with subprocess.Popen(command) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 2000):
            time.sleep(0.002)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    with journal.open("ab") as file:
        file.write(b'\n["torn')
    assert 0 < cli.json("dataset", corpus, "--run", run)["cut"] < 80
    build(tmp_path / "fresh", corpus, recipe=load_recipe(), segment={})
    assert contents(run / "dataset") == contents(tmp_path / "fresh/dataset")
