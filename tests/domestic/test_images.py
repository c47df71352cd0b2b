import numpy as np
import pytest
import scipy.fft
import scipy.signal
import soundfile
from PIL import Image

from edgeasc import EdgeascError
from edgeasc.dsp.image_settings import IMAGE_KINDS, ImageSettings
from edgeasc.dsp.images import feature_images

TIME = np.arange(80000) / 16000


def image(x, kind, size=227):
    return feature_images(np.rint(x * 32767).astype(np.int16)[None], ImageSettings(kind, size))[0]


def bicubic(count, size):
    """Return the matrix of Keys's kernel, widened when it shrinks so that it antialiases."""
    u = abs(np.arange(count) + 0.5 - (np.arange(size)[:, None] + 0.5) * count / size)
    u /= max(count / size, 1)
    weights = np.where(u < 1, 1.5 * u**3 - 2.5 * u**2 + 1, -0.5 * (u - 1) * (u - 2) ** 2 * (u < 2))
    return weights / weights.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("kind", ["log-mel", "mfcc"])
def test_mel_images_match_a_float_version_of_the_papers_settings(kind):
    noise = np.random.default_rng(0).normal(0, 0.003, len(TIME))
    x = noise + 0.3 * scipy.signal.chirp(TIME, 200, 5, 4000)
    frames = np.lib.stride_tricks.sliding_window_view(x, 1024)[::250]
    power = abs(np.fft.rfft(frames * scipy.signal.get_window("hamming", 1024))) ** 2
    edges = 700 * np.expm1(np.linspace(np.log1p(300 / 700), np.log1p(3700 / 700), 22))
    hertz = np.fft.rfftfreq(1024, 1 / 16000)
    bank = [np.interp(hertz, edges[band : band + 3], [0, 1, 0]) for band in range(20)]
    matrix = 10 * np.log10(power @ np.transpose(bank))
    if kind == "mfcc":
        matrix = scipy.fft.dct(matrix, norm="ortho")[:, 1:13]
    expected = bicubic(len(matrix), 227) @ matrix @ bicubic(matrix.shape[1], 227).T
    expected = (expected - expected.mean()) / expected.std()
    np.testing.assert_allclose(image(x, kind), expected, atol=0.03)


def test_a_scalogram_image_has_time_down_and_pitch_across():
    x = 0.5 * np.sin(2 * np.pi * 1000 * TIME) * np.exp(-(((TIME - 1) / 0.1) ** 2))
    row, column = np.unravel_index(image(x, "scalogram").argmax(), (227, 227))
    assert row == pytest.approx(227 / 5, abs=1.5)
    assert column == pytest.approx(227 * np.log(1000 / 30) / np.log(7640 / 30), abs=2)


@pytest.mark.parametrize("kind", IMAGE_KINDS)
def test_gain_and_offset_do_not_matter_and_silence_is_flat(kind):
    x = np.random.default_rng(0).normal(0, 0.1, len(TIME)) * (1.1 + np.sin(7 * TIME)) / 2
    np.testing.assert_allclose(image(x / 4 + 0.25, kind, 64), image(x, kind, 64), atol=0.1)
    assert abs(image(0 * x, kind)).max() < 0.05


def test_too_short_a_clip_is_refused():
    with pytest.raises(EdgeascError, match=r"0\.064 to 120 s"):
        image(np.zeros(1000), "scalogram")


def test_the_command_draws_the_three_side_by_side(cli, tmp_path):
    path = tmp_path / "$four$ channels.flac"
    soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, (16000, 4)), 16000)
    drawn = cli.json("features", path, "--channels", "concatenate", "--plot", tmp_path / "f.png")
    assert drawn["features"] == ["scalogram", "log-mel", "mfcc"]
    with Image.open(drawn["plot"]) as picture:
        thirds = np.array_split(np.asarray(picture.convert("HSV"))[..., 1], 3, axis=1)
    assert all((saturation > 50).mean() > 0.3 for saturation in thirds)
