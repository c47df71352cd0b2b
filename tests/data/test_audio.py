import struct

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import wavfile

from edgeasc import EdgeascError, load_audio
from edgeasc.data import audio
from tests.data.corpora import noise, record


def tone(hertz, rate, channels=1):
    return np.tile(0.5 * np.sin(2 * np.pi * hertz * np.arange(rate) / rate)[:, None], channels)


@pytest.mark.parametrize(
    ("name", "rate", "channels", "options"),
    [
        ("a.wav", 96_000, 2, {"format": "WAVEX", "subtype": "PCM_24"}),
        ("a.wav", 44_100, 6, {"subtype": "FLOAT"}),
        ("a.wav", 8000, 1, {"subtype": "PCM_U8"}),
        ("a.wav", 8000, 1, {"subtype": "GSM610"}),
        ("a.wav", 22_050, 1, {"subtype": "IMA_ADPCM"}),
        ("é à.FLAC", 48_000, 2, {}),
        ("a.aiff", 16_000, 2, {}),
        ("a.ogg", 44_100, 2, {}),
        ("a.ogg", 48_000, 1, {"subtype": "OPUS"}),
        ("a.mp3", 44_100, 2, {}),
    ],
)
def test_every_format_gives_the_same_level_and_pitch(tmp_path, name, rate, channels, options):
    x = load_audio(record(tmp_path / name, tone(1000, rate, channels), rate, **options))
    assert x.dtype == np.float32 and x.ndim == 1
    assert len(x) == pytest.approx(16_000, rel=0.05)
    middle = x[4000:12_000]
    assert 20 * np.log10(middle.std() / (0.5 / np.sqrt(2))) == pytest.approx(0, abs=0.3)
    assert np.abs(np.fft.rfft(middle)).argmax() * 2 == 1000


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.flac"])
def test_decoding_in_blocks_equals_decoding_at_once(tmp_path, name):
    path = record(tmp_path / name, np.tile(tone(440, 48_000, 2), (4, 1)), 48_000)
    expected = soxr.resample(soundfile.read(path)[0].mean(axis=1), 48_000, 16_000)
    np.testing.assert_allclose(load_audio(path), expected, atol=1e-3)


@given(st.integers(1, 150_000), st.integers(1, 3), st.sampled_from(["WAV", "WAVEX"]))
def test_24_bit_wav_is_decoded_as_libsndfile_does(tmp_path_factory, frames, channels, kind):
    pcm = np.random.default_rng(frames).integers(-(2**31), 2**31, (frames, channels), np.int32)
    path = record(tmp_path_factory.getbasetemp() / "24.wav", pcm, format=kind, subtype="PCM_24")
    expected = soundfile.read(path, dtype="float32")[0].T.ravel()
    np.testing.assert_array_equal(load_audio(path, channels="concatenate"), expected)


def test_no_alias(tmp_path):
    x = load_audio(record(tmp_path / "a.wav", tone(10_000, 48_000), 48_000, subtype="FLOAT"))
    assert np.abs(x[500:-500]).max() < 0.5e-4


def test_a_dc_offset_does_not_ring_at_the_ends(tmp_path):
    x = load_audio(record(tmp_path / "a.wav", np.full(48_000, 0.25), 48_000))
    np.testing.assert_allclose(x, 0.25, atol=1e-6)


def test_channels_are_averaged_or_laid_end_to_end(tmp_path):
    channels = np.stack([noise(seed) for seed in range(4)])
    path = record(tmp_path / "a.flac", channels.T)
    np.testing.assert_allclose(load_audio(path), channels.mean(axis=0) / 32768, atol=1e-7)
    np.testing.assert_array_equal(
        load_audio(path, channels="concatenate") * 32768, channels.ravel()
    )


@pytest.mark.parametrize(
    ("riff", "data"),
    [
        (0xFFFFFFFF, 0xFFFFFFFF),  # FFmpeg
        (0x7FFFF024, 0x7FFFF000),  # SoX
        (0x80000024, 0x80000000),  # arecord
        (0x7FFFFFFF, 0x7FFFFFFF),
        (0, 0),
        (8, 0),
        (36, 0),
    ],
)
def test_placeholder_sizes_are_read_to_the_end(tmp_path, riff, data):
    path = record(tmp_path / "a.wav", noise(0))
    content = bytearray(path.read_bytes())
    content[4:8], content[40:44] = struct.pack("<I", riff), struct.pack("<I", data)
    path.write_bytes(content)
    np.testing.assert_array_equal(audio.to_int16(load_audio(path)), noise(0))
    assert path.read_bytes() == content


def test_a_flac_from_a_pipe_is_read_to_the_end(tmp_path):
    path = record(tmp_path / "a.flac", noise(0, 10))
    content = bytearray(path.read_bytes())
    content[22:42] = bytes(20)  # the sample count and the MD5 sum, which are written last
    path.write_bytes(content)
    np.testing.assert_array_equal(audio.to_int16(load_audio(path)), noise(0, 10))
    assert audio.probe_audio(path) == (10, 1)
    path.write_bytes(content[: content.index(b"\xff\xf8")])  # all before the first frame
    with pytest.raises(EdgeascError, match="holds no audio"):
        load_audio(path)


@pytest.mark.parametrize(
    "suffix", ["wav", "flac", "aiff", "au", "rf64", "w64", "caf", "ogg", "mp3"]
)
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = record(tmp_path / f"a.{suffix}", noise(0, 4))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(EdgeascError, match="truncated"):
        audio.probe_audio(path)


def test_a_sound_mp3_is_read_without_the_decoders_complaints(tmp_path, capfd):
    for seed in range(5):
        assert len(load_audio(record(tmp_path / "a.mp3", noise(seed, 2.5)))) == 40_000
    assert not capfd.readouterr().err


def test_an_mp3_without_a_length_is_read_whole_or_refused(tmp_path):
    def without_first_frame(mode):
        fading = noise(0, 10) / 32768 * np.linspace(1, 0, 160_000) ** 8
        path = record(tmp_path / "a.mp3", fading, 44_100, bitrate_mode=mode, compression_level=0.5)
        content = path.read_bytes()
        path.write_bytes(content[content.index(b"\xff\xfb", 100) :])
        return path

    assert len(load_audio(without_first_frame("CONSTANT"))) / 16_000 == pytest.approx(
        3.65, abs=0.05
    )
    with pytest.raises(EdgeascError, match="does not state its length"):
        load_audio(without_first_frame("VARIABLE"))


def test_other_bad_files_are_named_with_their_cause(tmp_path):
    (tmp_path / "text.wav").write_text("hello")
    (tmp_path / "samples.raw").write_bytes(bytes(100))
    record(tmp_path / "empty.wav", np.zeros(0))
    record(tmp_path / "slow.wav", rate=1)
    record(tmp_path / "nan.wav", np.array([0, np.nan, np.inf] * 100), 8000, subtype="FLOAT")
    causes = {
        "text.wav": "not audio",
        "samples.raw": "not audio",
        "empty.wav": "no audio",
        "slow.wav": "1 Hz",
        "nan.wav": "NaN",
        "absent.wav": "does not exist",
    }
    for name, cause in causes.items():
        with pytest.raises(EdgeascError, match=f"{name} .*{cause}"):
            load_audio(tmp_path / name)


@pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")
def test_scipys_wav_encodings_are_read_or_clearly_refused(reference):
    paths = sorted((reference / "data/wav_formats").glob("*.wav"))
    assert len(paths) == 18
    for path in paths:
        if path.stem.endswith(("36bit", "45bit", "53bit", "64bit")):
            with pytest.raises(EdgeascError, match="up to 32 bits"):
                load_audio(path)
        elif "ulaw" in path.stem:  # which SciPy does not read
            assert len(load_audio(path)) == 2 * soundfile.info(path).frames
        else:
            rate, raw = wavfile.read(path)
            scale = 1 if raw.dtype.kind == "f" else 2.0 ** (8 * raw.itemsize - 1)
            mono = (raw / scale - (raw.dtype.kind == "u")).reshape(len(raw), -1).mean(axis=1)
            expected = soxr.resample(mono - mono.mean(), rate, 16_000) + mono.mean()
            np.testing.assert_allclose(load_audio(path), expected, atol=1e-4, err_msg=path.name)


def test_to_int16_rounds_and_saturates():
    x = np.array([0.4 / 32768, 0.6 / 32768, -0.6 / 32768, 1, -1, 1e38, -1e38], np.float32)
    assert audio.to_int16(x).tolist() == [0, 1, -1, 32767, -32768, 32767, -32768]


def test_a_long_recording_slices_like_an_array(tmp_path):
    pcm = noise(0, 280)
    with audio.open_recording(record(tmp_path / "a.wav", pcm)) as signal:
        assert not isinstance(signal, np.ndarray) and len(signal) == len(pcm)
        for span in (slice(0, 9), slice(4_000_000, 4_400_000), slice(len(pcm) - 5, len(pcm) + 5)):
            np.testing.assert_array_equal(signal[span] * 32768, pcm[span])
