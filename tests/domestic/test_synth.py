import csv
import resource
import shutil
from collections import defaultdict

import distributed
import numpy as np
import pytest
import scipy.signal
import soundfile

from edgeasc import EdgeascError
from edgeasc.data.build import build_dataset
from edgeasc.data.homes.apartment import load_apartment
from edgeasc.data.homes.settings import SynthSettings
from edgeasc.data.homes.sounds import dry_excerpt
from edgeasc.data.homes.synth import synthesise
from edgeasc.recipe import Recipe, revise
from edgeasc.run import open_run

pytestmark = pytest.mark.xdist_group("synth")


def make(home, out, *, dry=None, noise=None, scheduler=None, **settings):
    apartment = load_apartment(home / "rooms.toml")
    settings = SynthSettings(**{"seconds": 1.0} | settings)
    options = {"noise": noise, "apartment": apartment, "scheduler": scheduler}
    return synthesise(dry or home / "dry", out, settings, **options)


def rows(folder):
    with (folder / "meta.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def audio(folder, row):
    return soundfile.read(folder / row["filename"])[0]


def contents(folder):
    files = (path for path in folder.rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


def noisy_pairs(folder):
    """Yield the row, the clean audio and the noise of each noisy clip that has a clean twin."""
    clean = {(r["scene"], r["node"]): r for r in rows(folder) if not r["snr_db"]}
    for row in rows(folder):
        if row["snr_db"] and (twin := clean.get((row["scene"], row["node"]))):
            yield row, audio(folder, twin), audio(folder, row) - audio(folder, twin)


@pytest.fixture(scope="module")
def corpus(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    make(home, folder, overlap=0.5)
    return folder


def test_the_command_writes_five_second_clips_that_dataset_reads(cli, home, tmp_path):
    out = tmp_path / "my corpus"
    options = "--apartment", home / "rooms.toml", "--one-level", "--snr", 5, 10, 12.5
    summary = cli.json("synth", home / "dry", "--out", out, *options)
    assert summary["clips"] == summary["written"] == len(rows(out)) == 4 * 15
    assert {row["snr_db"] for row in rows(out)} == {"5", "10", "12.5", ""}
    info = soundfile.info(out / rows(out)[0]["filename"])
    assert (info.format, info.channels, info.samplerate, info.frames) == ("FLAC", 4, 16000, 80000)
    changes = {"segment": {"seconds": 20}, "data": {"channels": "concatenate"}}
    with open_run(tmp_path / "run", recipe=revise(Recipe(), changes), create=True) as run:
        built = build_dataset(run, out)
    assert built.synthetic and built.clips == 60 and not built.short
    assert {name: c.test for name, c in built.classes.items()} == {
        "=low": 4,
        "high": 4,
        "silence": 4,
    }


def test_measured_snrs_are_the_requested_ones(corpus):
    levels = set()
    for row, clean, noise in noisy_pairs(corpus):
        if row["label"] != "silence":
            measured = 10 * np.log10(np.sum(clean**2) / np.sum(noise**2))
            assert measured == pytest.approx(float(row["snr_db"]), abs=0.05)
            levels.add(row["snr_db"])
    assert levels == {"15", "20", "25"}


def test_silence_is_noise_alone(corpus):
    silent = [pair for pair in noisy_pairs(corpus) if pair[0]["label"] == "silence"]
    assert silent
    for row, clean, noise in silent:
        assert 0 < abs(clean).max() <= 2 / 32768 < noise.std()
        assert row["source"] == row["position"] == ""


def test_nothing_clips(corpus):
    assert max(abs(audio(corpus, row)).max() for row in rows(corpus)) < 0.9


def test_test_nodes_have_the_papers_noise_levels(corpus):
    heard = {(row["node"], row["snr_db"]) for row in rows(corpus) if row["split"] == "test"}
    assert heard == {("1", "15"), ("2", "20"), ("3", "25"), ("4", "")}


def test_a_dry_source_stays_in_one_partition_even_as_an_overlap(corpus):
    partitions = defaultdict(set)
    for row in rows(corpus):
        assert row["overlap_label"] != row["label"]
        for source in filter(None, (row["source"], row["overlap_source"])):
            partitions[source].add(row["split"])
    assert len(partitions) == 10 and all(len(found) == 1 for found in partitions.values())
    assert (
        0.2 < np.mean([bool(row["overlap_source"]) for row in rows(corpus) if row["source"]]) < 0.8
    )


def test_an_overlapping_sound_is_heard(corpus):
    for row in rows(corpus):
        if row["label"] == "'=low" and not row["snr_db"]:
            hertz, power = scipy.signal.welch(audio(corpus, row)[:, 0], 16000)
            assert (power[hertz > 3000].sum() > 0.01 * power.sum()) == bool(row["overlap_source"])


def test_a_clips_delays_follow_from_its_manifest(home, tmp_path):
    for number in range(6):
        path = tmp_path / "dry" / "ab"[number % 2] / f"{number}.wav"
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, np.pad([0.1 * (number + 1)], 50), 16000)
    make(home, tmp_path / "out", dry=tmp_path / "dry")
    apartment = load_apartment(home / "rooms.toml")
    microphones = apartment.rooms[0].microphones(apartment.array)
    for row in rows(tmp_path / "out"):
        if row["source"] and not row["snr_db"]:
            place = [float(row[axis]) for axis in "xyz"]
            distances = np.linalg.norm(microphones[int(row["node"]) - 1] - place, axis=1)
            fine = scipy.signal.resample_poly(audio(tmp_path / "out", row), 8, 1)
            first = (fine > 0.2 * fine.max(axis=0)).argmax(axis=0)
            peaks = np.array([k + fine[k : k + 10, m].argmax() for m, k in enumerate(first)]) / 8
            np.testing.assert_allclose(np.diff(peaks), np.diff(distances) / 343 * 16000, atol=0.3)


@pytest.mark.parametrize("at", [0, 20000, 47999])
def test_a_long_recordings_event_is_in_the_clip_in_time_to_be_heard(tmp_path, at):
    x = np.random.default_rng(0).normal(0, 1e-3, 48000)
    x[at] = 0.9
    soundfile.write(tmp_path / "click.wav", x, 16000)
    for seed in range(40):
        excerpt = dry_excerpt(tmp_path / "click.wav", 8000, np.random.default_rng(seed), tmp_path)
        assert len(excerpt) == 8000 and excerpt[:-1000].max() == 1


def test_a_long_recording_is_decoded_once_for_all_its_scenes(tmp_path):
    path = tmp_path / "night.flac"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 40 * 16000), 16000)
    first = dry_excerpt(path, 8000, np.random.default_rng(1), tmp_path / "scratch")
    path.unlink()
    again = dry_excerpt(path, 8000, np.random.default_rng(1), tmp_path / "scratch")
    np.testing.assert_array_equal(again, first)


def test_a_long_noise_leaves_nothing_but_the_corpus(home, tmp_path):
    (tmp_path / "noise/hum").mkdir(parents=True)
    hum = np.random.default_rng(0).normal(0, 0.1, 40 * 16000)
    soundfile.write(tmp_path / "noise/hum/0.wav", hum, 16000)
    make(home, tmp_path / "out", noise=tmp_path / "noise", one_level=True)
    assert {path.suffix for path in contents(tmp_path / "out")} == {".flac", ".csv", ".json"}


def test_copies_of_a_dry_sound_share_a_group_and_silent_ones_are_left_out(home, tmp_path):
    dry = shutil.copytree(home / "dry", tmp_path / "dry")
    soundfile.write(
        dry / "high/copy.flac", soundfile.read(dry / "high/0.wav", dtype="i2")[0], 16000
    )
    soundfile.write(dry / "high/mute.wav", np.zeros(100), 16000)
    assert make(home, tmp_path / "out", dry=dry, one_level=True).left_out == ["high/mute.wav"]
    groups = {row["source"]: row["group"] for row in rows(tmp_path / "out")}
    assert groups["high/copy.flac"] == groups["high/0.wav"]


@pytest.mark.parametrize("recordings", [1, 4])
def test_training_and_test_noise_are_apart(home, tmp_path, recordings):
    """Every stretch of the noises has its own pitch, which a clip then gives away."""
    (tmp_path / "noise/hum").mkdir(parents=True)
    time = np.arange(32000) / 16000
    for number in range(recordings):
        hertz = 1000 * (number + 1) + 500 * (time >= 1.4) * (recordings == 1)
        tone = 0.5 * np.sin(2 * np.pi * hertz * time)
        soundfile.write(tmp_path / f"noise/hum/{number}.wav", tone, 16000)
    make(home, tmp_path / "out", noise=tmp_path / "noise", one_level=True, scenes=2)
    pitches = defaultdict(set)
    for row in rows(tmp_path / "out"):
        if row["label"] == "silence" and row["snr_db"]:
            hertz, power = scipy.signal.welch(audio(tmp_path / "out", row)[:, 0], 16000)
            pitches[row["split"] == "test"] |= set(np.rint(hertz[power > 1e-2 * power.max()] / 500))
    assert pitches[True] and pitches[False] and not pitches[True] & pitches[False]


def test_an_interrupted_corpus_resumes_to_the_same_bytes(home, corpus, tmp_path):
    out = shutil.copytree(corpus, tmp_path / "moved")
    for path in [out / "meta.csv", *sorted(out.rglob("*.flac"))[-21:]]:
        path.unlink()
    (out / "audio/0000/.partial-1.flac").touch()
    assert make(home, out, overlap=0.5).written == 21
    assert contents(out) == contents(corpus) and not list(out.rglob(".partial-*"))


@pytest.mark.parametrize("lacking", [100, 50_000])
def test_a_full_disk_is_named_and_leaves_no_short_clip(cli, home, corpus, tmp_path, lacking):
    out = shutil.copytree(corpus, tmp_path / "corpus")
    lost = max(out.rglob("*.flac"), key=lambda path: path.stat().st_size)
    room = lost.stat().st_size - lacking
    lost.unlink()
    options = "--apartment", home / "rooms.toml", "--seconds", 1, "--overlap", 0.5
    message = cli.refusal(
        *("synth", home / "dry", "--out", out, *options),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert f"{lost.name}: File too large" in message and not lost.exists()


def test_dask_gives_the_same_bytes(home, corpus, tmp_path):
    options = {"processes": False, "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, host="127.0.0.1", **options) as cluster:
        make(home, tmp_path, overlap=0.5, scheduler=cluster.scheduler_address)
    assert contents(tmp_path) == contents(corpus)


def test_another_seed_gives_other_clips_and_is_not_mixed_in(home, corpus, tmp_path):
    with pytest.raises(EdgeascError, match=r"differs .* settings"):
        make(home, corpus, overlap=0.5, seed=1)
    make(home, tmp_path, overlap=0.5, seed=1)
    assert not set(contents(tmp_path).values()) & set(contents(corpus).values())


def test_refusals_leave_nothing_behind(home, tmp_path):
    dry = shutil.copytree(home / "dry", tmp_path / "dry")
    with pytest.raises(EdgeascError, match="holds other files"):
        make(home, dry)
    with pytest.raises(EdgeascError, match="is inside"):
        make(home, dry / "out", dry=dry)
    for name in ("a", "b"):
        (dry / f"high/{name}.wav").write_text("not audio")
    with pytest.raises(EdgeascError, match=r"(?s)high/a.wav.*high/b.wav"):
        make(home, tmp_path / "out", dry=dry)
    assert not (tmp_path / "out").exists() and not (dry / "out").exists()


def test_a_plain_folder_of_noises_has_a_kind_for_each_file(home, tmp_path):
    (tmp_path / "noise").mkdir()
    random = np.random.default_rng(0)
    for name in ("fan.wav", "street.flac"):
        soundfile.write(tmp_path / "noise" / name, random.normal(0, 0.1, 64000), 16000)
    make(home, tmp_path / "out", noise=tmp_path / "noise", one_level=True)
    assert {row["noise"] for row in rows(tmp_path / "out")} == {"", "fan", "street"}
