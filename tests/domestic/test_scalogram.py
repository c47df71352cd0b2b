import numpy as np
import pytest
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import edgeasc
from edgeasc import EdgeascError
from edgeasc.dsp.scalogram import scale_frequencies

RATE = 16000


def convolved(x, *, scales, frames):
    """Convolve with the wavelet in time, at twice the rate so that the top ones do not alias."""
    margin, columns = 256, []
    fine = scipy.signal.resample(np.pad(x, margin), 2 * (len(x) + 2 * margin))
    edges = np.arange(frames + 1) * len(x) // frames
    for hertz in np.geomspace(30, 7640, scales):
        width = 6 * 2 * RATE / (2 * np.pi * hertz)
        u = np.arange(-int(6 * width), int(6 * width) + 1) / width
        wavelet = np.exp(6j * u - u**2 / 2) * 2 / (width * np.sqrt(2 * np.pi))
        start = len(u) // 2 + 2 * margin
        magnitude = abs(np.convolve(fine, wavelet)[start::2][: len(x)])
        columns.append(np.add.reduceat(magnitude, edges[:-1]) / np.diff(edges))
    return np.transpose(columns)


def full_rate(x):
    hertz = np.fft.fftfreq(90000, 1 / RATE)
    spectrum = np.fft.fft(x, len(hertz)) * (hertz > 0)
    gains = (2 * np.exp(-18 * (hertz / f - 1) ** 2) for f in np.geomspace(30, 7640, 96))
    rows = (abs(np.fft.ifft(spectrum * gain)[: len(x)]) for gain in gains)
    return np.transpose([row.reshape(320, -1).mean(axis=1) for row in rows])


def error(found, expected, axis=None):
    return np.max(np.linalg.norm(found - expected, axis=axis) / np.linalg.norm(expected, axis=axis))


@pytest.mark.parametrize(("samples", "frames"), [(4000, 16), (3001, 7), (500, 100)])
def test_every_scale_matches_a_direct_convolution(samples, frames):
    x = np.random.default_rng(samples).normal(size=samples)
    found = edgeasc.scalogram(x, sample_rate=RATE, scales=14, frames=frames)
    assert error(found, convolved(x, scales=14, frames=frames), axis=0) < 0.015


@pytest.mark.parametrize("kind", ["noise", "clicks", "buzz", "chirp"])
def test_within_a_percent_of_the_full_rate_transform(kind):
    n = np.arange(5 * RATE)
    x = {
        "noise": np.random.default_rng(0).normal(size=len(n)),
        "clicks": 1.0 * (n % 4001 == 2),
        "buzz": 1.0 * (n % 41 == 0),
        "chirp": scipy.signal.chirp(n / RATE, 40, 5, 7000, "logarithmic"),
    }[kind]
    found = edgeasc.scalogram(x, sample_rate=RATE)
    assert (found.shape, found.dtype) == ((320, 96), np.float32)
    assert error(found, full_rate(x)) < 0.005


@given(st.integers(10, 90), st.sampled_from([8000, 16000, 44100]), st.integers(-30, 30))
def test_a_sine_reads_its_amplitude_in_its_own_column(column, rate, exponent):
    hertz = scale_frequencies(sample_rate=rate)[column]
    x = 10.0**exponent * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)
    middle = edgeasc.scalogram(x, sample_rate=rate, frames=5)[2]
    assert middle.argmax() == column
    assert middle[column] / 10.0**exponent == pytest.approx(1, rel=0.002)


@given(st.integers(1, 3000), st.integers(1, 9), st.data())
def test_any_shape_is_finite_and_not_negative(samples, scales, data):
    frames = data.draw(st.integers(1, samples))
    x = np.zeros(samples, np.int16)
    x[data.draw(st.integers(0, samples - 1))] = -32768
    found = edgeasc.scalogram(x, sample_rate=RATE, scales=scales, frames=frames)
    assert found.shape == (frames, scales)
    assert found.min() >= 0 and 0 < found.max() < 32768


def test_the_ends_do_not_meet():
    x = np.zeros(5 * RATE)
    x[-1] = 1
    found = edgeasc.scalogram(x, sample_rate=RATE)
    assert found[0, 0] < 1e-3 * found[-1, 0]


def test_zeros_give_zeros():
    assert not edgeasc.scalogram(np.zeros(999), sample_rate=RATE).any()


@pytest.mark.parametrize(
    ("x", "options", "cause"),
    [
        (np.ones((400, 2)), {}, "mono"),
        (np.full(400, np.nan), {}, "NaN"),
        (np.ones(100), {}, "no more frames than samples"),
        (np.ones(400), {"scales": 0}, "at least one"),
        (np.ones(400), {"sample_rate": 16}, "sample rate"),
    ],
)
def test_refusals(x, options, cause):
    with pytest.raises(EdgeascError, match=cause):
        edgeasc.scalogram(x, **{"sample_rate": RATE} | options)
