"""What the page says about a dataset and a model, against what the run's own files say."""

import io
import json
import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.bench_report import invented_run
from edgeasc.data.audio import wav_bytes
from edgeasc.data.build import build_dataset
from edgeasc.evaluation.metrics import classification_metrics
from edgeasc.evaluation.report.findings import MAX_MATRIX_CLASSES, confusion_matrix
from edgeasc.recipe import Recipe, revise
from edgeasc.run import open_run
from tests.report.pages import content, report, words

pytestmark = pytest.mark.xdist_group("report")

LABELS = sorted(
    ["<b>bold", '"><script>x()</script>', "it's $x$ & {{ 7 * 7 }}", "café 雨", "=1+1 %s */ -->"]
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return invented_run(tmp_path_factory.mktemp("report") / "<i>a 'run\" $x", LABELS, 250)


@pytest.fixture(scope="module")
def page(run):
    return report(run)


@pytest.fixture(scope="module")
def tested(run):
    """Each test clip's source, its true label, and its int8 probabilities by label."""
    clips = json.loads((run / "model/results.json").read_text(encoding="utf-8"))["test"]
    return [
        (c["source"], LABELS[c["truth"]], dict(zip(LABELS, chances, strict=True)))
        for c in clips
        for chances in [c["scores"]["int8"]["segment"]]
    ]


def best(chances):
    return max(chances, key=chances.get)


def test_labels_and_names_stay_text(run, page):
    assert list(page.rows("partitions")) == [*LABELS, "All"]
    assert list(page.rows("rates")) == [*LABELS, "Mean of classes"]
    assert [cell.get("title") for cell in page.find("confusion").findall("thead/tr/th")] == LABELS
    assert {words(title) for title in page.find("cuts").iter("h3")} == set(LABELS)
    assert page.root.find(".//h1").text == run.name
    assert page.root.find(".//script") is None


def test_the_page_needs_nothing_else(page):
    elements = list(page.root.iter())
    addresses = [e.get(key) for e in elements for key in ("src", "href") if e.get(key)]
    links = [address[1:] for address in addresses if not address.startswith("data:")]
    assert len(links) == 10
    assert all(page.find(link) is not None for link in links)
    assert "url(" not in page.html
    assert "@import" not in page.html


def test_the_confusion_matrix_has_true_classes_as_rows(page, tested):
    pairs = Counter((truth, best(chances)) for _, truth, chances in tested)
    expected = {row: [str(pairs[row, column] or "") for column in LABELS] for row in LABELS}
    assert page.rows("confusion") == expected
    assert any(pairs[a, b] != pairs[b, a] for a, b in pairs)


def test_the_accuracy_has_wilsons_interval(page, tested):
    n, z = len(tested), 1.959964
    p = sum(truth == best(chances) for _, truth, chances in tested) / n
    half = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    low, high = 100 * (p + z**2 / (2 * n) + np.array([-half, half])) / (1 + z**2 / n)
    segment, *others = page.rows("accuracies").values()
    assert segment[1] == f"{100 * p:.1f} % {low:.1f} to {high:.1f}"
    assert len(others) == 3


def test_the_worst_mistakes_come_first(page, tested):
    leads = {source: max(p.values()) - p[truth] for source, truth, p in tested if truth != best(p)}
    cards = page.find("mistakes").findall(".//article")
    assert [card.find(".//bdi").text for card in cards] == sorted(leads, key=leads.get)[::-1][:12]
    _, truth, chances = next(c for c in tested if c[0] == cards[0].find(".//bdi").text)
    assert [words(dd) for dd in cards[0].iter("dd")][:3:2] == [truth, best(chances)]
    assert all(card.find("audio") is not None for card in cards)


def test_generated_audio_is_labelled_in_the_charts_too(page, tmp_path):
    assert "The audio is synthetic" in page.text()
    for section in ("training", "gain"):
        assert b"synthetic" in content(page.find(section).find(".//img"))
    real = report(invented_run(tmp_path / "run", "ab", 10, synthetic=False), audio=False)
    assert "synthetic" not in real.text().lower()
    assert "data:audio" not in real.html


@pytest.mark.parametrize("seconds", [0.05, 2, 9])
def test_a_cut_is_framed_where_its_sound_is_and_plays_it(tmp_path, seconds):
    time = np.arange(20 * 16_000) / 16_000
    for label, hertz in (("low", 500), ("high", 2000)):
        (tmp_path / "corpus" / label).mkdir(parents=True)
        for take in range(4):
            quiet = (90 + take) * np.sin(2 * np.pi * hertz * time) * (abs(time - 14) < seconds / 2)
            (tmp_path / "corpus" / label / f"{label}{take}.wav").write_bytes(
                wav_bytes(quiet.astype(np.int16))
            )
    recipe = revise(Recipe(), {"segment": {"method": "energy", "seconds": seconds}})
    with open_run(tmp_path / "run", recipe=recipe, create=True) as run:
        build_dataset(run, tmp_path / "corpus")
    shutil.rmtree(tmp_path / "corpus")
    page = report(tmp_path / "run")
    card = page.find("cuts").find(".//article[h3='high']")

    sound, rate = soundfile.read(io.BytesIO(content(card.find("audio"))))
    assert len(sound) / rate == pytest.approx(min(seconds, 6), abs=0.1)
    assert np.abs(np.fft.rfft(sound)).argmax() * rate / len(sound) == pytest.approx(2000, abs=25)
    assert np.abs(sound).max() > 0.3
    assert "peak -51 dBFS" in words(card)

    picture = np.asarray(Image.open(io.BytesIO(content(card.find("div/img")))).convert("L"), float)
    assert picture.sum(axis=1).argmax() / len(picture) == pytest.approx(0.5, abs=0.03)
    lit = np.flatnonzero(picture.max(axis=0) > 180) / picture.shape[1]
    left, width = (float(part.split(":")[1][:-1]) for part in card[1][1].get("style").split(";"))
    assert (left, left + width) == pytest.approx((100 * lit[0], 100 * lit[-1]), abs=1)
    assert str(tmp_path / "corpus") not in page.html


def test_many_classes_make_a_bounded_page(tmp_path):
    page = report(invented_run(tmp_path / "run", [f"class {n}" for n in range(150)], 750))
    assert len(page.html) < 3e6
    assert len(page.rows("partitions")) == 151
    assert "of 60 of the 150 classes" in page.text("cuts")
    assert "Of 150 classes, these are the 60 with the most errors" in page.text("classes")


@given(st.lists(st.tuples(st.integers(0, 69), st.integers(0, 69)), min_size=1, max_size=30))
def test_a_trimmed_matrix_keeps_the_classes_with_errors(pairs):
    metrics = classification_metrics(*zip(*pairs, strict=True), [str(n) for n in range(70)])
    matrix = confusion_matrix(metrics)
    errors = Counter((str(a), str(b)) for a, b in pairs if a != b)
    assert len(matrix.labels) == MAX_MATRIX_CLASSES
    for (a, b), count in errors.items():
        assert matrix.counts[matrix.labels.index(a)][matrix.labels.index(b)] == count
    assert [n for *_, n in matrix.commonest] == [n for _, n in errors.most_common(8)]
    assert all(errors[a, b] == n for a, b, n in matrix.commonest)
