import shutil

import numpy as np
import pytest
import soundfile

from edgeasc import EdgeascError, best_segment, load_audio
from edgeasc.data import build as building
from edgeasc.data.dataset import load_dataset
from edgeasc.recipe import load_recipe
from edgeasc.run import DATASET, open_run
from tests.data.corpora import (
    build,
    class_folders,
    contents,
    listed,
    manifest,
    noise,
    record,
    write_csv,
)


@pytest.fixture
def corpus(tmp_path):
    return class_folders(tmp_path / "my corpus")


@pytest.fixture
def run(tmp_path):
    return tmp_path / "my run"


def test_the_manifest_describes_ordinary_files(corpus, run):
    build(run, corpus)
    rows = manifest(run)
    assert len(rows) == 10
    for row in rows:
        source = load_audio(corpus / row["source"])
        start, stop, score = best_segment(source, sample_rate=16_000, seconds=0.25)
        clip, rate = soundfile.read(run / "dataset" / row["filename"])
        np.testing.assert_array_equal(clip, source[start:stop])
        assert (rate, float(row["offset"]), float(row["score"])) == (
            16_000,
            start / rate,
            round(score, 4),
        )
        assert (row["label"], row["group"]) == (row["source"].split("/")[0], row["source"])


def test_a_moved_run_needs_no_sources(corpus, run, tmp_path):
    build(run, corpus)
    shutil.rmtree(corpus)
    with open_run(run.rename(tmp_path / "moved")) as moved:
        dataset = load_dataset(moved)
    clips = dataset.part("train")
    assert [dataset.labels[i] for i in dataset.targets(clips)] == [clip.label for clip in clips]
    for clip, pcm in zip(clips, dataset.pcm(clips), strict=True):
        whole = dataset.recording(clip)
        np.testing.assert_array_equal(whole, noise((clip.label, int(clip.source[-5]))))
        np.testing.assert_array_equal(whole[clip.position :][:4000], pcm)


def test_a_long_recording_keeps_only_the_audio_round_each_cut(corpus, run):
    pcm = noise("long", 30)
    record(corpus / "bus/long.wav", pcm)
    _, dataset = build(
        run, corpus, data={"context_seconds": 1}, segment={"seconds": 0.25, "count": 3}
    )
    clips = [clip for clip in dataset.clips if clip.source == "bus/long.wav"]
    assert len(clips) == 3 and len({clip.partition for clip in clips}) == 1
    for clip in clips:
        expected = pcm[clip.offset - clip.position :][:16_000]
        np.testing.assert_array_equal(dataset.recording(clip), expected)


def test_every_problem_is_listed_with_its_row_before_any_work(tmp_path, run, monkeypatch):
    rows = [(f"{label}{n}.wav", label) for label in ("bus", "park") for n in range(5)]
    rows += [("gone.wav", "bus"), ("cut.wav", "bus"), ("bare.wav", ""), ("odd.wav", "Bus")]
    table = listed(tmp_path / "corpus", "filename,label", rows)
    (table.parent / "gone.wav").unlink()
    (table.parent / "cut.wav").write_bytes((table.parent / "cut.wav").read_bytes()[:9000])
    expected = [
        "row 12: gone.wav does not exist",
        "row 13: cut.wav is truncated",
        "row 14: bare.wav has no label",
        "row 15: odd.wav has the label 'Bus', where others have 'bus'",
    ]
    with (
        monkeypatch.context() as patch,
        pytest.raises(EdgeascError, match="(?s)" + ".*".join(expected)),
    ):
        patch.setattr(building, "cut_recording", None)
        build(run, table)
    summary, _ = build(run, table, skip_bad=True)
    assert summary.clips == 10
    assert all(a.startswith(b) for a, b in zip(summary.skipped, expected, strict=True))
    with pytest.raises(EdgeascError, match="--skip-bad"):
        build(run, table)
    with open_run(run) as opened:
        assert opened.command(DATASET).endswith(" --skip-bad")


def test_damage_that_only_decoding_finds_loses_no_work(corpus, run):
    record(corpus / "bus/nan.wav", np.full(8000, np.nan), subtype="FLOAT")
    with pytest.raises(EdgeascError, match=r"bus/nan\.wav holds NaN"):
        build(run, corpus)
    (corpus / "bus/nan.wav").unlink()
    assert build(run, corpus)[0].cut == 0


def test_a_corpus_of_short_clips_is_refused(tmp_path, run):
    corpus = class_folders(tmp_path / "dcase2022", seconds=1)
    with pytest.raises(
        EdgeascError, match=r"10 of the 10 .* shorter than a 2 s clip \(typically 1 s"
    ):
        build(run, corpus, segment={})
    summary, _ = build(run, corpus, segment={}, data={"max_short_share": 1})
    assert summary.short == 10 and summary.classes["bus"].padding_share == 0.5


def test_each_class_reports_its_padding(tmp_path, run):
    corpus = class_folders(tmp_path / "corpus", labels=["rain"], seconds=5)
    for number in range(5):
        pcm = np.zeros(80_000, np.int16)
        pcm[number * 18_800 :][:4800] = noise(number, 0.3) | 1
        record(corpus / f"knock/{number}.wav", pcm)
    summary, dataset = build(run, corpus, segment={})
    assert {label: c.padding_share for label, c in summary.classes.items()} == {
        "knock": 0.85,
        "rain": 0,
    }
    knocks = dataset.pcm([clip for clip in dataset.clips if clip.label == "knock"])
    assert (np.count_nonzero(knocks, axis=1) == 4800).all()


def test_short_silent_and_overloaded_recordings_are_counted(corpus, run):
    record(corpus / "bus/short.wav", noise(1, 0.1))
    record(corpus / "bus/zeros.wav", np.zeros(8000))
    record(corpus / "bus/stuck.wav", np.full(24_000, 0.3), 48_000)
    record(corpus / "bus/huge.wav", noise(2) * 1e20, subtype="FLOAT")
    summary, dataset = build(run, corpus)
    assert (summary.short, summary.silent, summary.rescaled, summary.clips) == (1, 2, 1, 12)
    (huge,) = [clip for clip in dataset.clips if "huge" in clip.source]
    assert np.corrcoef(dataset.recording(huge), noise(2))[0, 1] > 0.9999


def test_a_wholly_silent_class_is_refused(corpus, run):
    record(corpus / "quiet/a.wav", np.zeros(8000))
    with pytest.raises(EdgeascError, match="'quiet' is silent"):
        build(run, corpus)


@pytest.mark.parametrize("seed", range(3))
def test_takes_devices_and_duplicates_share_a_partition(tmp_path, run, seed):
    rows = [(f"{c}-{n}-{d}.flac", c, f"{c}-{n}") for c in "xy" for n in range(6) for d in "abc"]
    table = listed(tmp_path / "corpus", "filename,label,group", rows)
    record(table.parent / "x-1-a.flac", load_audio(table.parent / "x-0-a.flac"), format="WAV")
    summary, dataset = build(run, table, data={"seed": seed})
    assert (summary.duplicates, summary.clips) == (1, 35)
    assert len({(clip.source[:3], clip.partition) for clip in dataset.clips}) == 12
    assert len({c.partition for c in dataset.clips if c.source.startswith(("x-0", "x-1"))}) == 1


def test_a_stereo_copy_is_a_duplicate_at_any_rate(corpus, run):
    pcm = noise("long", 12)
    record(corpus / "bus/mono.wav", pcm, 44_100)
    record(corpus / "bus/stereo.flac", np.column_stack([pcm, pcm]), 44_100)
    assert build(run, corpus)[0].duplicates == 1


def test_recordings_that_give_the_same_clip_share_a_group(corpus, run):
    pcm = noise("event", 1) // 10
    pcm[6000:9000] *= 10
    record(corpus / "bus/event.wav", pcm)
    record(corpus / "bus/padded.wav", np.pad(pcm, (0, 8000)))
    _, dataset = build(run, corpus, segment={"seconds": 0.25, "method": "energy"})
    twins = [clip for clip in dataset.clips if clip.source in ("bus/event.wav", "bus/padded.wav")]
    np.testing.assert_array_equal(*dataset.pcm(twins))
    assert twins[0].group == twins[1].group


def test_a_leaky_given_split_loses_its_training_copies(tmp_path, run):
    rows = [
        (f"{c}{n}.wav", c, f"{c}{n}", "test" if n < 2 else "train") for c in "xy" for n in range(6)
    ]
    table = listed(
        tmp_path / "corpus", "filename,label,group,split", [*rows, ("z.wav", "x", "x0", "train")]
    )
    shutil.copyfile(table.parent / "y0.wav", table.parent / "y5.wav")
    summary, _ = build(run, table)
    kept = {row["source"]: row["partition"] for row in manifest(run)}
    assert [name for name, part in kept.items() if part == "test"] == [
        "x0.wav",
        "x1.wav",
        "y0.wav",
        "y1.wav",
    ]
    assert not {"z.wav", "y5.wav"} & set(kept) and summary.left_out == 2
    assert any("both sides: 2" in note for note in summary.notes)


def test_resplitting_equals_building_for_that_fold(tmp_path, run):
    rows = [(f"{c}{n}.wav", c, 1 + n % 3) for c in "xy" for n in range(9)]
    table = listed(tmp_path / "corpus", "filename,label,fold", rows)
    splits = build(run, table)[1].by_fold()
    assert list(splits) == [1, 2, 3]
    summary, dataset = build(run, table, test_fold=2)
    assert (summary.cut, dataset.clips) == (0, splits[2].clips)


def test_without_official_folds_each_clip_is_tested_once(corpus, run):
    dataset = build(run, corpus)[1]
    tested = [clip.source for fold in dataset.by_fold().values() for clip in fold.part("test")]
    assert sorted(tested) == [clip.source for clip in dataset.clips]


def test_a_second_run_redoes_only_what_changed(corpus, run, tmp_path):
    def digest():
        with open_run(run) as opened:
            return opened.require(DATASET).digest

    assert build(run, corpus)[0].cut == 10
    first = digest()
    assert build(run, corpus)[0].cut == 0
    (corpus / "bus/0.wav").touch()
    assert (build(run, corpus)[0].cut, digest()) == (1, first)  # so the model stays fresh

    record(corpus / "bus/1.wav", noise("other"))
    record(corpus / "bus/new.wav")
    (corpus / "park/0.wav").unlink()
    next((run / "dataset/clips").glob("3-*")).write_bytes(b"damaged")
    assert build(run, corpus)[0].cut == 3
    build(tmp_path / "fresh", corpus)
    assert contents(run / "dataset") == contents(tmp_path / "fresh/dataset")
    assert build(run, corpus, segment={"seconds": 0.25, "method": "energy"})[0].cut == 10


def test_a_run_keeps_its_source(corpus, run):
    build(run, corpus)
    summary, _ = build(run, None)
    assert (summary.synthetic, summary.clips) == (False, 10)


def test_users_files_are_never_touched(corpus, run):
    before = contents(corpus)
    for target in (corpus, corpus / "bus", corpus.parent):
        with pytest.raises(EdgeascError, match="not a run"):
            build(target, corpus)
    assert contents(corpus) == before

    inside = corpus / "run"
    build(inside, corpus)
    (inside / "dataset/clips/mine.txt").write_text("notes")
    assert build(inside, corpus, segment={"seconds": 0.2})[1].labels == ("bus", "park")
    assert (inside / "dataset/clips/mine.txt").read_text() == "notes"
    with pytest.raises(EdgeascError, match="inside the run's own dataset"):
        build(inside, inside / "dataset/manifest.csv")


def test_awkward_labels_survive_and_a_manifest_is_a_source(tmp_path, run):
    labels = ["=1+1", 'say "hi", <b>', "*/ %s", "café"]
    rows = [(f"{i}-{n}.wav", label) for i, label in enumerate(labels) for n in range(3)]
    _, dataset = build(run, listed(tmp_path / "corpus", "filename,label", rows))
    assert dataset.labels == tuple(sorted(labels))
    assert manifest(run)[0]["label"] == "'=1+1"
    _, again = build(tmp_path / "again", run / "dataset")
    assert sorted((c.label, c.partition) for c in again.clips) == sorted(
        (c.label, c.partition) for c in dataset.clips
    )


def test_concatenated_channels_and_the_synthetic_flag(tmp_path, run):
    rows = [(f"{c}{n}.flac", c, "true") for c in "xy" for n in range(3)]
    for name, *_ in rows:
        record(tmp_path / "corpus" / name, noise(name, 1).reshape(4, -1).T)
    table = write_csv(tmp_path / "corpus/meta.csv", [("filename", "label", "synthetic"), *rows])
    _, dataset = build(run, table, data={"channels": "concatenate"}, segment={"seconds": 1})
    assert dataset.synthetic
    np.testing.assert_array_equal(dataset.pcm(dataset.clips), [noise(row[0], 1) for row in rows])


def test_the_paper_recipe_takes_all_of_esc10(reference, run):
    source, recipe = reference / "data/esc10", load_recipe("paper")
    summary, dataset = build(run, source, recipe=recipe, segment={}, test_fold=1)
    assert summary.clips == 400 and [c.test for c in summary.classes.values()] == [8] * 10
    assert {clip.fold for clip in dataset.part("test")} == {1} and not dataset.synthetic
