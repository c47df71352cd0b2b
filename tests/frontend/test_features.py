"""The host build of the C front end against float64, ahead of the int8 step."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from edgeasc.data.audio import load_audio, to_int16
from edgeasc.recipe import load_recipe
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.settings import to_settings
from tests.frontend import oracle
from tests.frontend.oracle import pink_noise, snr_db, tone

MEL = FrontendSettings()
PAPER = load_recipe("paper").frontend
MAGNITUDE = FrontendSettings(features="magnitude", remove_dc=False)
CEPSTRUM = FrontendSettings(
    features="mfcc",
    window="hamming",
    window_length=1024,
    hop=256,
    fft_size=1024,
    bands=20,
    low_hz=300,
    high_hz=3700,
    coefficients=12,
)


def run(frontend, pcm):
    return HostFrontend(frontend, len(pcm))(pcm[None])[0].astype(np.float64)


def test_the_papers_front_end_agrees_with_tensorflow(reference):
    import tensorflow as tf

    scenes = sorted((reference / "data/tau_clips").glob("**/*.flac"))
    assert len(scenes) > 20
    pcm = np.stack([to_int16(load_audio(path))[:32_000] for path in scenes] + [pink_noise(-60)])
    stft = tf.signal.stft(pcm / np.float32(32_768), 256, 256, 512)
    expected = np.asarray(tf.keras.layers.Resizing(32, 32)(tf.abs(stft)[..., None]))[..., 0]
    assert min(map(snr_db, HostFrontend(PAPER, 32_000)(pcm), expected)) > 60


@pytest.mark.parametrize("window", ["hann", "hamming"])
@pytest.mark.parametrize("size", [256, 512, 1024])
def test_pink_noise_keeps_60_db_in_a_quiet_room(window, size):
    frontend = replace(MAGNITUDE, window=window, fft_size=size, window_length=size)
    for dbfs in (-15, -30, -45, -60):
        pcm = pink_noise(dbfs)
        assert snr_db(run(frontend, pcm), oracle.magnitudes(pcm, frontend)) > 60


@pytest.mark.parametrize("frontend", [MEL, CEPSTRUM], ids=["log-mel", "mfcc"])
@pytest.mark.parametrize("dbfs", [-15, -60, -80])
def test_bands_are_within_a_tenth_of_a_decibel(frontend, dbfs):
    pcm = pink_noise(dbfs, 80_000)
    np.testing.assert_allclose(run(frontend, pcm), oracle.features(pcm, frontend), atol=0.1)


@st.composite
def frontends(draw):
    features = draw(st.sampled_from(["log-mel", "mfcc", "magnitude", "log-magnitude"]))
    size, side = draw(st.sampled_from([256, 512, 1024])), st.integers(1, 300)
    try:
        return FrontendSettings(
            features=features,
            window=draw(st.sampled_from(["hann", "hamming"])),
            window_length=draw(st.integers(64, size)),
            hop=draw(st.integers(50, 1500)),
            fft_size=size,
            remove_dc=draw(st.booleans()),
            floor_db=draw(st.floats(-75, -20)),
            bands=draw(st.integers(2, 64)),
            low_hz=draw(st.floats(0, 2000)),
            high_hz=draw(st.floats(3000, 8000)),
            coefficients=2,
            resize=draw(st.none() | st.tuples(side, side)) if "magnitude" in features else None,
        )
    except EdgeascError:
        return reject()


@settings(max_examples=20)
@given(frontends())
def test_any_settings_agree_with_float_even_at_the_rails(frontend):
    rails = np.random.default_rng(0).choice(np.array([-32_768, 32_767], np.int16), 6000)
    square = np.where(tone(437, 100, 6000) < 0, -32_768, 32_767).astype(np.int16)
    for pcm in (pink_noise(-40, 6000), rails, square):
        measured, exact = run(frontend, pcm), oracle.features(pcm, frontend)
        assert measured.shape == frontend.shape(6000)
        if frontend.features == "magnitude":
            assert snr_db(measured, exact) > 60
        else:
            np.testing.assert_allclose(measured, exact, atol=1)


@pytest.mark.parametrize("frontend", [MEL, PAPER, MAGNITUDE], ids=["log-mel", "paper", "magnitude"])
def test_a_tone_is_within_1_db_at_every_level_and_never_wraps(frontend):
    def decibels(values):
        return 20 * np.log10(values + 1e-12) if frontend.features == "magnitude" else values

    peaks = []
    for amplitude in (8, 32, 256, 32_767):
        pcm = tone(1000, amplitude)
        measured, exact = decibels(run(frontend, pcm)), decibels(oracle.features(pcm, frontend))
        audible = exact > exact.max() - 50
        np.testing.assert_allclose(measured[audible], exact[audible], atol=1)
        assert np.all(measured[~audible] < exact.max() - 49)
        peaks.append(measured.max())
    np.testing.assert_allclose(np.diff(peaks), [12.04, 18.06, 42.14], atol=0.3)


def test_the_most_negative_constant_does_not_wrap():
    pcm = np.full(32_000, -32_768, np.int16)
    np.testing.assert_allclose(run(MAGNITUDE, pcm), oracle.features(pcm, MAGNITUDE), atol=0.005)
    assert snr_db(run(PAPER, pcm), oracle.features(pcm, PAPER)) > 60
    from_zero = FrontendSettings(remove_dc=False, low_hz=0, floor_db=-90)
    np.testing.assert_allclose(run(from_zero, pcm), oracle.features(pcm, from_zero), atol=1)
    assert run(MEL, pcm).max() < -100


def test_silence_is_the_floor():
    silence = np.zeros(32_000, np.int16)
    assert not run(PAPER, silence).any()
    np.testing.assert_allclose(run(MEL, silence), MEL.floor_db, atol=0.001)


@pytest.mark.parametrize("frontend", [PAPER, MAGNITUDE], ids=["paper", "magnitude"])
def test_phase_does_not_change_a_magnitude(frontend):
    sine, cosine = (run(frontend, tone(1000, 8000, phase=phase)) for phase in (0, np.pi / 2))
    assert snr_db(sine, cosine) > 50


@pytest.mark.parametrize("name", oracle.OFFSETS)
def test_an_offset_leaves_a_quiet_rooms_bands_alone(name):
    pcm = pink_noise(-60)
    moved = oracle.to_pcm(pcm + oracle.OFFSETS[name])
    assert np.abs(run(MEL, moved) - run(MEL, pcm)).mean() < 0.1


@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize("frontend", [MEL, PAPER, CEPSTRUM], ids=["log-mel", "paper", "mfcc"])
def test_the_int8_step_rounds_and_saturates_as_float_does(frontend, per_column):
    pcm = np.stack([pink_noise(dbfs, seed=-dbfs) for dbfs in (-50, -45, -40, -10, -90)])
    host = HostFrontend(frontend, 32_000)
    normalisation = Normalisation.fit(host(pcm[:3]), per_column=per_column)
    exact = np.clip(normalisation(host(pcm)) / 0.03 - 20, -128, 127)
    quantized = host.quantized(pcm, normalisation, scale=0.03, zero_point=-20)
    assert np.abs(quantized - exact).max() < 0.52
    assert np.isin(quantized, [-128, 127]).any()


def test_a_normalisation_finer_than_the_features_is_refused():
    with pytest.raises(EdgeascError, match="vary too little"):
        HostFrontend(MEL, 512).quantized(
            np.zeros((1, 512), np.int16), Normalisation((0.0,), (0.0,)), scale=0.1, zero_point=0
        )


def test_batches_views_and_threads_give_the_single_clips_result():
    host = HostFrontend(MEL, 32_000)
    clips = np.lib.stride_tricks.sliding_window_view(pink_noise(-30, 40_000), 32_000)[::101]
    with ThreadPoolExecutor(4) as pool:
        singly = np.concatenate(list(pool.map(host, clips[:, None])))
    np.testing.assert_array_equal(host(clips), singly)
    assert host(clips[:0]).shape == (0, 62, 40)


@pytest.mark.parametrize("pcm", [np.zeros((1, 32_000)), np.zeros((1, 31_999), np.int16)])
def test_other_arrays_are_refused(pcm):
    with pytest.raises(EdgeascError, match=r"int16 clips of shape \(n, 32000\)"):
        HostFrontend(MEL, 32_000)(pcm)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"window_length": 600}, "longer than"),
        ({"fft_size": 400}, "256, 512, 1024"),
        ({"bands": 128}, "too narrow"),
        ({"low_hz": 8000}, "below"),
        ({"resize": [32, 32]}, "applies to magnitudes"),
        ({"features": "mfcc", "coefficients": 41}, "must not exceed"),
    ],
)
def test_impossible_settings_are_refused(table, message):
    with pytest.raises(EdgeascError, match=message):
        to_settings(table, FrontendSettings, source="recipe")


def test_a_clip_shorter_than_the_window_is_refused():
    with pytest.raises(EdgeascError, match="holds 0 frames"):
        HostFrontend(MEL, 500)
