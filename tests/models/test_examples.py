import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeasc.data.dataset import load_dataset
from edgeasc.models.augment import augmented, draw_length
from edgeasc.models.examples import Examples, count_steps, mix
from edgeasc.models.features import Features
from edgeasc.models.settings import AugmentSettings, TrainingSettings
from edgeasc.run import open_run
from firmware_gen.errors import EdgeascError
from tests.models.corpus import PITCHES, new_run, quick_recipe, write_corpus

pytestmark = pytest.mark.xdist_group("models")
PLAIN = {"gain_db": (0, 0), "microphone_db": 0, "noise_share": 0, "speed_octaves": 0}


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """Short bursts in long recordings, with one class ten times the size of another."""
    folder = tmp_path_factory.mktemp("lopsided")
    corpus = write_corpus(folder / "corpus", (60, 12, 6), seconds=4, burst=0.15)
    with open_run(new_run(folder / "run", corpus)) as run:
        return load_dataset(run)


def examples(dataset, **training):
    return Examples(dataset, Features(quick_recipe(training=training)))


def tone(hz, samples=16_000, amplitude=8000):
    return np.rint(amplitude * np.sin(2 * np.pi * hz * np.arange(samples) / 16_000)).astype(
        np.int16
    )


def level_db(pcm):
    return 10 * np.log10(np.mean(np.square(pcm, dtype=float)))


@pytest.mark.parametrize("enabled", [False, True])
def test_calibration_sees_every_class_equally_and_never_silence(lopsided, enabled):
    found = examples(lopsided, balance="none", augment={"enabled": enabled, **PLAIN})
    inputs, classes = found.calibration(30)
    assert np.bincount(classes).tolist() == [10, 10, 10]
    assert {clip.partition for clip in found.clips} == {"train"}
    decibels = inputs * found.normalisation.std[0] + found.normalisation.mean[0]
    assert decibels.max(axis=(1, 2, 3)).min() > -25  # the bursts are at -14 dB, the noise near -70
    pitch_order = np.argsort([PITCHES[label] for label in lopsided.labels])
    bands = decibels[..., 0].max(axis=1).argmax(axis=1)
    assert (np.diff([bands[classes == c].mean() for c in pitch_order]) > 5).all()


@pytest.mark.parametrize("balance", ["oversample", "undersample", "none"])
def test_an_epochs_classes(lopsided, balance):
    found = examples(lopsided, balance=balance, augment={"enabled": False})
    seen = sum(found.batch(step)[1].sum(axis=0) for step in range(found.steps_per_epoch))
    sizes = np.bincount(lopsided.targets(lopsided.part("train")))
    expected = {"oversample": sizes.mean(), "undersample": sizes.min(), "none": sizes}[balance]
    assert sizes.max() > 5 * sizes.min()
    assert np.abs(seen - expected).max() < 1


def test_a_batch_follows_from_the_seed_and_the_step_alone(lopsided):
    first, second = examples(lopsided), examples(lopsided)
    second.batch(3)
    inputs, shares = first.batch(17)
    np.testing.assert_array_equal(inputs, second.batch(17)[0])
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-6)
    assert not np.array_equal(inputs, examples(lopsided, seed=1).batch(17)[0])


@pytest.mark.parametrize(
    "frontend", [{"features": "mfcc"}, {"features": "magnitude", "resize": [8, 8]}]
)
def test_other_front_ends_can_be_augmented(lopsided, frontend):
    features = Features(quick_recipe(frontend=frontend))
    made = Examples(lopsided, features)
    # A resize reads few bins and seldom meets a tone, so one batch says little of the spread.
    inputs = np.concatenate([made.batch(step)[0] for step in range(made.steps)])
    assert inputs.shape[1:] == (*features.shape, 1)
    assert 0.1 < inputs.std() < 3


def test_copies_beyond_the_memory_limit_are_made_in_rounds(lopsided, monkeypatch):
    changes = {"epochs": 48, "steps_per_class": 0, "augment": {"copies": 6, "mixup": 0}}
    recipe = quick_recipe(
        image={"kind": "log-mel", "size": 160}, training=changes | {"balance": "none"}
    )
    one_copy = len(lopsided.part("train")) * 160 * 160 * 4
    monkeypatch.setattr("edgeasc.models.examples.BANK_BYTES", 2 * one_copy)
    resumed = Examples(lopsided, Features(recipe))
    tracemalloc.start()
    whole = Examples(lopsided, Features(recipe))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 2.5 * one_copy
    seen = {x[0].tobytes() for step in range(whole.steps) for x in whole.batch(step)[0]}
    assert len(seen) == 6 * len(whole.clips)
    np.testing.assert_array_equal(resumed.calibration(9)[0], whole.calibration(9)[0])
    assert {x[0].tobytes() for x in resumed.batch(whole.steps // 2)[0]} < seen


def test_mixing_features_is_mixing_the_sounds():
    extract = Features(quick_recipe()).of(16_000)
    first, second = tone(500), tone(3000, amplitude=80)
    share = 0.8**2 / (0.8**2 + 0.2**2)
    both = np.rint(share**0.5 * first + (1 - share) ** 0.5 * tone(3000)).astype(np.int16)
    a, b, expected = extract(np.stack([first, second, both]))[:, np.newaxis]
    mixed = mix(a, b, np.float32([[[0.8]]]), -110.0)
    np.testing.assert_allclose(mixed[expected > -45], expected[expected > -45], atol=0.3)


@given(st.integers(-40, 6), st.integers(0, 1000))
def test_augmentation_sets_the_gain_and_the_pitch(gain, seed):
    settings = AugmentSettings(**PLAIN | {"gain_db": (gain, gain), "speed_octaves": 0.3})
    rng = np.random.default_rng(seed)
    length = draw_length(16_000, settings, rng)
    out = augmented(tone(1000, length), 16_000, settings, rng)
    assert abs(np.log2(length / 16_000)) < 0.31
    assert level_db(out) - level_db(tone(1000)) == pytest.approx(gain, abs=0.1)
    assert np.abs(np.fft.rfft(out)).argmax() == pytest.approx(length / 16, abs=1)


def test_noise_is_added_at_its_ratio_and_loud_audio_saturates():
    rng, clean = np.random.default_rng(0), tone(1000)
    noisy = AugmentSettings(**PLAIN | {"noise_share": 1, "noise_snr_db": (20, 20)})
    noise = augmented(clean, len(clean), noisy, rng) - clean
    assert level_db(clean) - level_db(noise) == pytest.approx(20, abs=0.3)
    loud = augmented(clean, len(clean), AugmentSettings(**PLAIN | {"gain_db": (30, 30)}), rng)
    assert (np.sign(loud) == np.sign(clean))[clean != 0].all()


def test_a_range_in_the_wrong_order_is_refused():
    with pytest.raises(EdgeascError, match="gain_db"):
        quick_recipe(training={"augment": {"gain_db": [6, -6]}})


def test_training_is_as_long_as_its_epochs_or_its_cap():
    assert count_steps(TrainingSettings(epochs=10, steps_per_class=0), 100, 4) == 40
    assert count_steps(TrainingSettings(epochs=10, steps_per_class=5), 100, 4) == 20
