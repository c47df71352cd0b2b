import itertools

import numpy as np
import pytest
import soxr
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

import edgeasc
from edgeasc import EdgeascError, best_segment
from edgeasc.dsp.concentration import sliding_log_sums
from edgeasc.dsp.segmentation import best_segments
from edgeasc.dsp.settings import METHODS
from tests.dsp import literal

RATE = 16_000
TIME = np.arange(5 * RATE) / RATE


def scene(seed=0):
    """Noise with a loud broadband swell at 0.5 to 1.5 s, and a quieter whistle at 3.4 to 3.7 s."""
    x = np.random.default_rng(seed).normal(0, 0.01, len(TIME))
    x[8000:24_000] *= 2.5
    x[54_400:59_200] += 0.03 * np.sin(2 * np.pi * 2000 * TIME[:4800]) * np.hanning(4800)
    return x


def cut(x, **options):
    return best_segment(x, sample_rate=RATE, **options)


@pytest.fixture(scope="module")
def windows():
    """Every 0.5 s window of the scene's first 1.6 s, as the literal transform gives it."""
    x = scene()[:25_600]
    spectrogram = literal.reassigned(x - x.mean())
    return x, [spectrogram[j : j + 64] for j in range((len(x) - 8192) // 128 + 1)]


@pytest.mark.parametrize(
    ("method", "merit"),
    [
        *[(f"renyi{a}", lambda s, a=a: -literal.renyi(s, a)) for a in (5, 3, 0.5, 1, 2.5, 40)],
        ("renyi5-unnormalised", lambda s: -literal.renyi(s, 5, normalised=False)),
        ("jones-park", lambda s: np.log2(literal.jones_park(s))),
    ],
)
def test_finds_the_window_that_the_equations_rank_first(windows, method, merit):
    x, blocks = windows
    merits = [merit(block) for block in blocks]
    found = cut(x, seconds=0.512, method=method, gate=0, centre=False)
    assert found.score == pytest.approx(max(merits), abs=1e-3)
    assert merits[found.start // 128] == pytest.approx(max(merits), abs=1e-3)


def test_energy_finds_the_loudest_window():
    x = scene()
    energies = [np.mean((x[at : at + 32_000] - x.mean()) ** 2) for at in range(0, 48_001, 128)]
    found = cut(x, method="energy")
    assert found.start == 128 * np.argmax(energies)
    assert found.score == pytest.approx(10 * np.log10(max(energies)), abs=1e-4)


def test_concentration_prefers_the_whistle_and_centres_it():
    found = cut(scene())
    assert (found.start + found.stop) / 2 / RATE == pytest.approx(3.55, abs=0.05)


def test_the_gate_keeps_near_silence_from_winning():
    x = np.zeros(len(TIME))
    x[:16_000] = np.random.default_rng(0).normal(0, 0.3, 16_000)
    x[70_000:70_800] = 0.01 * np.sin(2 * np.pi * 3000 * TIME[:800])
    x[:16_000] -= x.sum() / 16_000
    held = [np.sum(x[slice(*cut(x, gate=gate, centre=False)[:2])] ** 2) for gate in (0, 0.2)]
    assert held[0] < 0.01 * np.sum(x**2) and held[1] > 0.19 * np.sum(x**2)


@given(st.integers(0, 75_200), st.sampled_from(["noise", "tone", "decay"]))
def test_a_short_event_among_zeros_is_held_whole(start, kind):
    event = np.random.default_rng(start).normal(0, 0.1, 4800)
    event = {
        "noise": event,
        "tone": np.sin(TIME[:4800] * 5000),
        "decay": event * 0.999 ** np.arange(4800),
    }
    x = np.zeros(len(TIME))
    x[start : start + 4800] = event[kind]
    found = cut(x)
    assert found.start <= start and start + 4800 <= found.stop


@given(st.integers(32_001, 50_000))
def test_an_event_at_the_very_end_is_held_whole(samples):
    x = np.zeros(samples)
    x[-4800:] = np.sin(TIME[:4800] * 5000)
    assert cut(x).stop == samples


@pytest.mark.parametrize("method", METHODS)
def test_the_same_segment_at_any_gain_and_offset(method):
    tone, click = np.sin(2 * np.pi * 1010 * TIME), (TIME == 1).astype(float)
    for x in (np.zeros(len(TIME)), click, tone, scene()):
        variants = [(x * g).astype(np.float32) for g in (1e-30, 0.37, 1e30)]
        found = [cut(v, method=method) for v in (x, x * 1e-300, x * 1e300, x + 0.25, *variants)]
        assert len({segment[:2] for segment in found}) == 1
        assert np.isfinite([segment.score for segment in found]).all()


@pytest.mark.parametrize("rate", [8000, 44_100, 48_000])
def test_other_rates_give_the_same_time(rate):
    found = best_segment(soxr.resample(scene(), RATE, rate) + 0.5, sample_rate=rate)
    assert found.stop - found.start == 2 * rate
    assert found.start / rate == pytest.approx(cut(scene()).start / RATE, abs=0.02)


def test_random_cuts_are_seeded_and_differ_between_recordings():
    starts = [cut(scene(seed), method="random").start for seed in range(8)]
    assert len(set(starts)) > 5
    assert starts[0] == cut(scene(0), method="random").start
    assert starts[0] != cut(scene(0), method="random", seed=1).start


def test_the_best_n_come_best_first():
    x = np.random.default_rng(0).normal(0, 0.01, 20 * RATE)
    for second, level in ((3, 0.02), (9, 0.05), (16, 0.03)):
        x[second * RATE :][:4800] += level * np.sin(TIME[:4800] * 9000) * np.hanning(4800)
    found = best_segments(x, sample_rate=RATE, count=3)
    assert [s.start / RATE + 0.85 for s in found] == pytest.approx([9, 16, 3], abs=0.1)


@given(
    st.integers(1, 40_000),
    st.floats(0.01, 1.5),
    st.sampled_from([0.001, 0.008, 0.1, 5]),
    st.sampled_from(METHODS),
    st.sampled_from([RATE, 22_050]),
)
def test_segments_fit_and_never_overlap(samples, seconds, step, method, rate):
    options = {"seconds": seconds, "step_seconds": step, "method": method, "count": 6}
    found = sorted(best_segments(scene()[:samples], sample_rate=rate, **options))
    assert {s.stop - s.start for s in found} == {min(round(seconds * rate), samples)}
    assert found[0].start >= 0 and found[-1].stop <= samples
    assert all(a.stop <= b.start for a, b in itertools.pairwise(found))


def test_starts_follow_the_step():
    assert cut(scene(), step_seconds=0.4).start % 6400 == 0


@given(st.lists(st.floats(-3000, 3000) | st.just(-np.inf), min_size=1, max_size=40), st.data())
def test_sliding_sums_neither_cancel_nor_overflow(logs, data):
    width = data.draw(st.integers(1, len(logs)))
    expected = [logsumexp(logs[i : i + width]) for i in range(len(logs) - width + 1)]
    np.testing.assert_allclose(sliding_log_sums(np.array(logs), width), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "renyi"}, "Choose one of"),
        ({"method": "renyi0"}, "above 0"),
        ({"seconds": 0}, "seconds"),
        ({"sample_rate": 16}, "hertz"),
        ({"center": False}, "centre"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(EdgeascError, match=cause):
        best_segment(scene(), **{"sample_rate": RATE} | options)


def test_numpy_scalars_are_numbers_and_other_arguments_are_refused():
    x = np.random.default_rng(0).normal(size=80_000)
    for function in (edgeasc.best_segment, edgeasc.scalogram):
        expected = function(x, sample_rate=8000)
        for rate in (np.int16(8000), np.array(8000)):
            np.testing.assert_array_equal(function(x, sample_rate=rate), expected)
        for signal, rate in ((x, None), (x, "8000"), ((x, 8000), 8000)):
            with pytest.raises(EdgeascError):
                function(signal, sample_rate=rate)
    assert edgeasc.reassigned_spectrogram(x, hop=np.int16(128)).shape == (626, 257)
    for signal, frames in ((x, 320.5), (x * 1e40, 320)):
        with pytest.raises(EdgeascError):
            edgeasc.scalogram(signal, sample_rate=8000, frames=frames)
