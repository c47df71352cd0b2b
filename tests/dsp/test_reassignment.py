import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeasc import EdgeascError, load_audio, reassigned_spectrogram
from tests.dsp import literal

TIME = np.arange(48_000) / 16_000
TONE = np.sin(2 * np.pi * 1010 * TIME)
IMPULSE = (TIME == 1).astype(float)
GAINS = [(np.float32, g) for g in (1e-42, 1e-30, 1, 1e30, 3e38)] + [(float, 1e-140), (float, 1e140)]


def mixture(samples, seed=0):
    t = np.arange(samples) / 16_000
    x = np.sin(2 * np.pi * (300 + 400 * t) * t) + np.random.default_rng(seed).normal(
        0, 0.3, samples
    )
    x[samples // 3] += 20
    return x


def misplaced_share(x, **settings):
    ours, expected = reassigned_spectrogram(x, **settings), literal.reassigned(x, **settings)
    assert ours.shape == expected.shape
    assert ours.sum() == pytest.approx(expected.sum(), rel=1e-5)
    return np.abs(ours - expected).sum() / expected.sum() / 2


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"taper": "dpss"},
        {"tapers": 1},
        {"tapers": 10, "n_fft": 1024, "window_length": 801, "hop": 100},
        {"n_fft": 400, "window_length": 400, "hop": 160},
        {"n_fft": 255, "window_length": 201, "hop": 300},
    ],
)
def test_agrees_with_the_equations_across_blocks(settings):
    assert misplaced_share(mixture(70_001), **settings) < 1e-4


def test_agrees_with_the_equations_on_a_real_scene(reference):
    x = load_audio(reference / "data/tau_clips/audio/bus.flac")
    assert misplaced_share(x.astype(float)) < 1e-4


@given(st.integers(1, 1500), st.integers(24, 140), st.integers(0, 40), st.integers(1, 70))
def test_agrees_with_the_equations_at_any_size(samples, length, padding, hop):
    x = np.random.default_rng(samples).normal(size=samples + 3)
    assert (
        misplaced_share(x, n_fft=length + padding, window_length=length, hop=hop, tapers=3) < 5e-3
    )


@pytest.mark.parametrize(("dtype", "gain"), GAINS)
def test_peaks_and_energy_at_any_gain(dtype, gain):
    assert not reassigned_spectrogram(np.zeros(4000, dtype)).any()

    click = (IMPULSE * gain).astype(dtype)
    spectrogram = reassigned_spectrogram(click) / float(click.max()) ** 2
    assert spectrogram[125].sum() == pytest.approx(spectrogram.sum(), rel=1e-6)
    assert spectrogram.sum() == pytest.approx(literal.reassigned(IMPULSE).sum(), rel=1e-5)

    spectrogram = reassigned_spectrogram((TONE * gain).astype(dtype))[10:-10] / gain**2
    assert (spectrogram.argmax(axis=1) == round(1010 / 31.25)).all()
    assert spectrogram[:, 32].mean() == pytest.approx(512 / 4, rel=1e-2)  # Parseval, one-sided


@pytest.mark.parametrize("taper", ["hermite", "dpss"])
def test_a_chirp_lands_on_its_line(taper):
    x = np.sin(2 * np.pi * (500 + 1000 * TIME) * TIME)
    spectrogram = reassigned_spectrogram(x, taper=taper)[10:-10]
    hertz = 500 + 2000 * np.arange(10, 10 + len(spectrogram)) * 128 / 16_000
    near = np.abs(np.arange(257) * 31.25 - hertz[:, None]) < 31.25
    assert spectrogram[near].sum() > 0.98 * spectrogram.sum()


def test_takes_integers_lists_and_strided_arrays():
    pcm = (mixture(3000) * 1000).astype(np.int16)
    expected = reassigned_spectrogram(pcm.astype(np.float32), hop=np.int64(128))
    for x in (pcm, pcm.tolist(), np.repeat(pcm, 2)[::2]):
        np.testing.assert_array_equal(reassigned_spectrogram(x), expected)


@pytest.mark.parametrize(
    ("x", "settings", "cause"),
    [
        ([0, np.nan], {}, "NaN"),
        ([], {}, "non-empty"),
        (np.zeros((100, 2)), {}, "mono"),
        (TONE * 1e200, {}, "too large"),
        (TONE, {"hop": 0}, "hop"),
        (TONE, {"n_fft": 256}, "window_length"),
        (TONE, {"window_length": 9}, "6 tapers need"),
    ],
)
def test_refusals(x, settings, cause):
    with pytest.raises(EdgeascError, match=cause):
        reassigned_spectrogram(x, **settings)
