import csv
import os
import shutil
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeasc import EdgeascError
from edgeasc.data.corpus import read_corpus
from edgeasc.data.settings import DataSettings
from edgeasc.data.splits import split
from edgeasc.data.tables import read_table, write_table
from edgeasc.recipe import load_recipe
from tests.data.corpora import build, class_folders, listed, noise, record, write_csv

TABLE = "filename,label,group,fold\naudio/a.wav,café,g1,1\naudio/b b.wav,bus,g2,2\n"
VARIANTS = {
    "semicolons": TABLE.replace(",", ";"),
    "tabs": TABLE.replace(",", "\t"),
    "byte-order mark": "\ufeff" + TABLE,
    "CRLF": TABLE.replace("\n", "\r\n"),
    "CR": TABLE.replace("\n", "\r"),
    "header case": TABLE.replace("filename,label,group", "File Name,LABEL, Group "),
    "title rows": "Field trip, May\n,,,\nsep=,\n" + TABLE,
    "empty rows": TABLE.replace("\n", "\n,,,\n\n"),
    "empty columns": "".join(f",{line},,\n" for line in TABLE.splitlines()),
    "backslashes": TABLE.replace("audio/", ".\\audio\\"),
    "spaces": TABLE.replace(",", " , "),
    "decimal folds": TABLE.replace(",1\n", ",1.0\n"),
    "combining accents": TABLE.replace("é", "e\u0301"),
    "repeated header": TABLE + TABLE.splitlines()[0],
}


def entries_of(path, text):
    path.write_bytes(text.encode())
    return [replace(entry, row=None) for entry in read_corpus(path).entries]


@pytest.mark.parametrize("variant", VARIANTS)
def test_spreadsheet_variants_read_alike(tmp_path, variant):
    clean = entries_of(tmp_path / "clean.csv", TABLE)
    assert [(e.source, e.label, e.group, e.fold, e.problem) for e in clean] == [
        ("audio/a.wav", "café", "g1", 1, None),
        ("audio/b b.wav", "bus", "g2", 2, None),
    ]
    assert entries_of(tmp_path / "variant.csv", VARIANTS[variant]) == clean


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.encode("cp1252"), "CSV UTF-8"),
        (TABLE.encode("utf-16"), "CSV UTF-8"),
        (b"a.wav,bus\n", "no header row"),
        (b"filename,label,Label\n", "two `label` columns"),
        (b"filename,label,location,speaker\n", "`location` and `speaker`.* `group`"),
        (b"filename,class,category\n", "`category` and `class`.* `label`"),
        (b"filename,label\n", "no labelled recordings"),
        (b'filename,label,note\na.wav,bus,"loud\nb.wav,bus,\n', "quote"),
    ],
)
def test_unreadable_tables_are_refused(tmp_path, content, cause):
    (tmp_path / "meta.csv").write_bytes(content)
    with pytest.raises(EdgeascError, match=cause):
        read_corpus(tmp_path)


@given(st.text("ab'\"=+-@,;<é", min_size=1, max_size=6))
def test_text_written_to_a_table_stays_text(tmp_path_factory, label):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    write_table(path, ["filename", "label"], [["a.wav", label]])
    assert list(csv.reader(path.read_text("utf-8-sig").splitlines()))[1][1][0] not in "=+-@"
    assert read_table(path).rows[0].cells["label"] == label


def test_a_columns_own_name_settles_which_is_meant(tmp_path):
    (entry,) = entries_of(
        tmp_path / "t.csv", "file,class,label,location,speaker,group\na,b,c,d,e,f"
    )
    assert (entry.source, entry.label, entry.group) == ("a", "c", "f")


def test_spellings_of_a_group_are_one_group(tmp_path):
    text = "filename,label,group\na,x,Oslo\nb,x,oslo\nc,x,12.0\nd,x,12\n"
    assert [e.group for e in entries_of(tmp_path / "t.csv", text)] == [
        "Oslo",
        "Oslo",
        "12.0",
        "12.0",
    ]


def test_a_recording_and_its_conversions_are_one_group(tmp_path):
    for name in ("bus/a.wav", "bus/a.mp3", "bus/a.1.wav", "park/a.wav"):
        record(tmp_path / name)
    groups = [entry.group for entry in read_corpus(tmp_path).entries]
    assert groups == ["bus/a.1.wav", "bus/a.mp3", "bus/a.mp3", "park/a.wav"]


@pytest.mark.parametrize("column", ["Speaker ID", "location_id", "source"])
def test_other_names_of_the_group_column(tmp_path, column):
    assert entries_of(tmp_path / "t.csv", f"file,label,{column}\na,x,g")[0].group == "g"


def test_spellings_of_a_numeric_label_are_slips(tmp_path):
    labels = ["1", "1", "1.0", "01", "10", "1.5", "0"]
    text = "filename,label\n" + "".join(f"{n},{label}\n" for n, label in enumerate(labels))
    assert [e.label for e in entries_of(tmp_path / "t.csv", text) if e.problem] == ["1.0", "01"]


def test_a_table_from_windows_or_macos_finds_its_files(tmp_path):
    files = ["Audio/A.WAV", "audio/cafe\u0301.wav", "bus/bare.wav", "x/B.wav", "x/b.wav"]
    names = ["Audio\\a.wav", "café.wav", "bare.wav", "x/B.wav", "x/b.wav", "x/b.WAV"]
    paths = [record(tmp_path / name) for name in files]
    write_csv(tmp_path / "meta.csv", [("filename", "label"), *((name, "bus") for name in names)])
    *found, ambiguous = sorted(read_corpus(tmp_path).entries, key=lambda entry: entry.row)
    assert [entry.path for entry in found] == paths and not ambiguous.path.exists()


def test_class_folders_with_groups_and_debris(tmp_path):
    for name in ("bus/a.WAV", "bus/oslo/b.flac", "park/oslo/day/c.wav", "__MACOSX/bus/a.wav"):
        record(tmp_path / name)
    for name in ("bus/._a.wav", "bus/notes.txt"):
        (tmp_path / name).write_text("")
    (tmp_path / "bus/loop").symlink_to(tmp_path)
    assert [(e.source, e.label, e.group) for e in read_corpus(tmp_path).entries] == [
        ("bus/a.WAV", "bus", "bus/a.WAV"),
        ("bus/oslo/b.flac", "bus", "oslo"),
        ("park/oslo/day/c.wav", "park", "oslo"),
    ]


def test_class_folders_named_in_another_encoding_stay_apart(tmp_path):
    for label in ("公园", "地铁", "商场"):
        folder = tmp_path / os.fsdecode(label.encode("gbk"))
        folder.mkdir()
        (folder / "a.wav").touch()
    assert len({entry.label for entry in read_corpus(tmp_path).entries}) == 3


def test_partition_folders_are_not_classes(tmp_path):
    class_folders(tmp_path / "train", count=2)
    class_folders(tmp_path / "Test", count=1)
    found = Counter((e.label, e.given) for e in read_corpus(tmp_path).entries)
    assert found == {
        ("bus", "train"): 2,
        ("park", "train"): 2,
        ("bus", "test"): 1,
        ("park", "test"): 1,
    }


def test_other_folders_do_not_turn_partitions_into_classes(tmp_path):
    class_folders(tmp_path / "train", count=2)
    class_folders(tmp_path / "test", count=1)
    clean = read_corpus(tmp_path).entries
    (tmp_path / "docs").mkdir()
    assert read_corpus(tmp_path).entries == clean
    record(tmp_path / "extra/bus/a.wav")
    stray, *others = read_corpus(tmp_path).entries
    assert others == clean and "outside the train" in stray.problem


@pytest.mark.parametrize("layout", ["{side}/{label}/a.wav", "{label}/{side}/a.wav"])
@pytest.mark.parametrize(
    "sides",
    [
        {"train": (None, "train"), "val": (None, "validation"), "test": (None, "test")},
        {"fold1": (1, None), "Fold_2": (2, None)},
    ],
)
def test_a_split_can_lie_above_or_below_the_classes(tmp_path, layout, sides):
    expected = {}
    for label in ("bus", "train"):
        for side, place in sides.items():
            name = layout.format(side=side, label=label)
            expected[record(tmp_path / name)] = (label, name, *place, None)
    entries = read_corpus(tmp_path).entries
    assert {e.path: (e.label, e.group, e.fold, e.given, e.problem) for e in entries} == expected


def test_train_can_be_a_class(tmp_path):
    class_folders(tmp_path, labels=("bus", "train"), count=1)
    found = [(e.label, e.given, e.problem) for e in read_corpus(tmp_path).entries]
    assert found == [("bus", None, None), ("train", None, None)]


def test_esc50_as_distributed(tmp_path):
    root = tmp_path / "ESC-50-master"
    header = ["filename", "fold", "target", "category", "esc10", "src_file", "take"]
    write_csv(root / "meta/esc50.csv", [header, ["3-7-B-0.wav", 3, 0, "dog", True, 7, "B"]])
    audio = record(root / "audio/3-7-B-0.wav")
    for source in (tmp_path, root, root / "meta/esc50.csv"):
        (entry,) = read_corpus(source).entries
        assert (entry.label, entry.group, entry.fold) == ("dog", "7", 3)
        assert entry.path.samefile(audio)


def test_urbansound8k_as_distributed(tmp_path):
    header = ["slice_file_name", "fsID", "start", "end", "salience", "fold", "classID", "class"]
    row = ["9-3-0-1.wav", 9, 0.5, 4.5, 1, 10, 3, "dog_bark"]
    write_csv(tmp_path / "metadata/UrbanSound8K.csv", [header, row])
    audio = record(tmp_path / "audio/fold10/9-3-0-1.wav")
    (entry,) = read_corpus(tmp_path).entries
    assert (entry.label, entry.group, entry.fold) == ("dog_bark", "9", 10)
    assert entry.path.samefile(audio)


def test_filters_by_class_and_device(tmp_path):
    rows = [(f"{label}{device}.wav", label, device) for label in "xyz" for device in "ab"]
    listed(tmp_path, "filename,label,device", rows)
    chosen = read_corpus(tmp_path, DataSettings(classes=("x", "z"), devices=("b",)))
    assert [entry.source for entry in chosen.entries] == ["xb.wav", "zb.wav"]
    with pytest.raises(EdgeascError, match="names w, but the corpus has x, y, z"):
        read_corpus(tmp_path, DataSettings(classes=("w",)))


def test_a_filter_does_not_silently_drop_another_case(tmp_path):
    rows = [("1", "bus", "a"), ("2", "bus", "A"), ("3", "Bus", "a"), ("4", "park", "a")]
    write_csv(tmp_path / "meta.csv", [("filename", "label", "device"), *rows])
    entries = read_corpus(tmp_path, DataSettings(classes=("bus",), devices=("a",))).entries
    assert [entry.source for entry in entries] == ["1", "2", "3"]
    assert "use one spelling" in entries[2].problem


@pytest.mark.parametrize("lists", ["evaluation_setup", "evaluation_setup_crlf_variant"])
def test_dcase_official_split(reference, tmp_path, lists):
    source = reference / "data/tau2020_meta"
    shutil.copyfile(source / "meta.csv", tmp_path / "meta.csv")
    (tmp_path / "evaluation_setup").symlink_to(source / lists)
    corpus = read_corpus(tmp_path)
    partitions = split(corpus.entries, corpus.settings)
    tested = {e.source for e, p in zip(corpus.entries, partitions, strict=True) if p == "test"}
    names = {entry.source for entry in corpus.entries}  # one variant lists two withdrawn files
    assert tested == names & set((source / lists / "fold1_evaluate.csv").read_text().split())
    assert len(partitions) == 23_035
    trained = names & set((source / lists / "fold1_train.csv").read_text().split())
    assert partitions.count("train") + partitions.count("validation") == len(trained)


def test_the_paper_recipe_on_dcase_2020(reference, tmp_path):
    """Only the audio of the paper's classes on device A exists, and no other is asked for."""
    source, root = reference / "data/tau2020_meta", tmp_path / "tau"
    root.mkdir()
    shutil.copyfile(source / "meta.csv", root / "meta.csv")
    (root / "evaluation_setup").symlink_to(source / "evaluation_setup")
    scenes = ("bus", "park", "shopping_mall", "street_traffic")
    rows = [line.split("\t") for line in (root / "meta.csv").read_text().splitlines()]
    places = {
        name: place for name, label, place, device in rows if label in scenes and device == "a"
    }
    for name in places:
        record(root / name, noise(name, 0.02))
    summary, dataset = build(
        tmp_path / "run", root, recipe=load_recipe("paper"), segment={"seconds": 0.02}
    )
    assert dataset.labels == scenes and summary.clips == 4 * 1440
    for counts in summary.classes.values():
        shares = [n / 1440 for n in (counts.train, counts.validation, counts.test)]
        assert shares == pytest.approx([3878 / 5761, 191 / 5761, 1692 / 5761], abs=0.02)
    assert len({(places[c.source], c.partition) for c in dataset.clips}) == len(
        set(places.values())
    )
