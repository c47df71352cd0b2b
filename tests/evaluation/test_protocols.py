import numpy as np
import pytest

from edgeasc.data.dataset import load_dataset
from edgeasc.evaluation import protocols
from edgeasc.evaluation.results import ClipResult, Scores, accuracy
from edgeasc.run import open_run
from tests.models.corpus import PITCHES, new_run, quick_recipe

pytestmark = pytest.mark.xdist_group("studies")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, corpus):
    with open_run(new_run(tmp_path_factory.mktemp("protocols") / "run", corpus)) as run:
        return load_dataset(run)


def by_pitch(dataset):
    """Return a scorer that is right on a burst over -46 dBFS, and otherwise surely wrong."""

    def score(pcm):
        spectrum = np.abs(np.fft.rfft(pcm)) / pcm.shape[1]
        pitches = np.array([PITCHES[label] for label in dataset.labels])
        chosen = np.abs(np.log((1 + spectrum.argmax(1))[:, None] * 2 / pitches)).argmin(1)
        return np.eye(4)[np.where(spectrum.max(1) > 80, chosen, 3)]

    return score


def test_each_protocol_scores_the_windows_that_it_should(dataset):
    clips = dataset.part("test")
    found = protocols.score_clips(
        dataset, clips, {"int8": by_pitch(dataset)}, quick_recipe().segment
    )
    for protocol in ("segment", "gated_window", "clip"):
        assert accuracy(found, protocol, "int8").value == 1
    assert 0.4 < accuracy(found, "random_window", "int8").value < 0.9
    for clip, result in zip(clips, found, strict=True):
        energy = np.convolve(dataset.recording(clip) ** 2.0, np.ones(8000), "valid")
        share = energy[list(result.starts)] / energy.max()
        clear = np.abs(share - 0.2) > 0.02
        assert np.array_equal(np.array(result.gated)[clear], share[clear] >= 0.2)
        assert np.abs(np.array(result.starts) - np.arange(500, 16_000, 1000)).max() < 700


def test_the_gain_curve_scales_the_samples(dataset):
    curve = protocols.gain_curve(dataset, dataset.part("test"), by_pitch(dataset))
    assert {point.gain_db: point.accuracy for point in curve} == {
        gain: float(gain > -30) for gain in protocols.GAINS_DB
    }


def clip(right_in_float=True, right_in_int8=True, confidence=0.9):
    def scores(right):
        return Scores((right, not right), (1, 0), (int(not right),), (confidence,))

    both = {"float": scores(right_in_float), "int8": scores(right_in_int8)}
    return ClipResult("", "", 0, (0,), (True,), both)


@pytest.mark.parametrize(
    ("same", "lost", "gained", "broken"),
    [
        (30, 5, 0, True),
        (30, 4, 0, False),
        (30, 8, 4, False),
        (190, 10, 0, False),
        (189, 11, 0, True),
    ],
)
def test_int8_must_lose_over_five_points_and_beyond_chance(same, lost, gained, broken):
    clips = [clip()] * same + [clip(True, False)] * lost + [clip(False, True)] * gained
    if broken:
        with pytest.raises(protocols.QuantizationLossError):
            protocols.check_quantization(clips)
    else:
        protocols.check_quantization(clips)


def test_the_unsure_threshold_keeps_most_right_decisions():
    clips = [clip(confidence=percent / 100) for percent in range(20, 101)]
    wrong = [clip(right_in_int8=False, confidence=0.1)] * 50
    assert protocols.unsure_threshold(clips + wrong, 10) == 0.24
    assert protocols.unsure_threshold([clip(confidence=0.99)], 4) == 0.625
