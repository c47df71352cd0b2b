"""Continuous listening: windows, smoothing, hysteresis and the microphone's health."""

import functools
import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from firmware_gen.compiler.compile import DoesNotFit
from firmware_gen.errors import EdgeascError
from firmware_gen.library.emit import emit_library
from firmware_gen.library.host import HostClassifier
from firmware_gen.library.settings import ListenSettings
from tests.frontend.oracle import OFFSETS, pink_noise, to_pcm, tone
from tests.library.classifiers import FRONTENDS, classifier, scene

LISTEN = ListenSettings()
INSTANT = ListenSettings(stride_seconds=0.1, smoothing_seconds=0, hysteresis=0, unsure_below=0)


@functools.cache
def host(kind="log-mel"):
    return HostClassifier(classifier(kind))


def listen(pcm, settings=LISTEN):
    return list(host().listen([pcm], settings))


def story(decisions):
    return [text for text, _ in itertools.groupby(decision.text for decision in decisions)]


def wavering(seed):
    """Return 40 s of noise whose level wanders about the border between "room" and "street"."""
    decibels = np.repeat(np.random.default_rng(seed).uniform(-12, 12, 20), 32_000)
    return to_pcm(pink_noise(-50, len(decibels), seed) * 10 ** (decibels / 20))


@pytest.mark.parametrize("kind", FRONTENDS)
def test_each_window_scores_as_that_clip_would_alone(kind):
    spec = classifier(kind)
    pcm = np.concatenate([scene(label, spec.samples) for label in ("room", "street", "alarm")])
    decisions = list(host(kind).listen([pcm], INSTANT))
    stride = INSTANT.stride_hops(spec.frontend.hop) * spec.frontend.hop
    clips = np.lib.stride_tricks.sliding_window_view(pcm, spec.samples)[::stride]
    expected = host(kind).scores(host(kind).features(clips)).tolist()
    assert [list(d.scores) for d in decisions[: len(clips)]] == expected
    assert [round(d.start_s * 16_000) for d in decisions[:3]] == [0, stride, 2 * stride]
    assert len(set(map(tuple, expected))) > 3


@given(st.lists(st.integers(0, 64_000), max_size=40))
def test_the_sizes_of_the_chunks_change_nothing(cuts):
    pcm = np.concatenate([scene("room", 32_000), scene("alarm", 32_000)])
    assert list(host().listen(np.split(pcm, sorted(cuts)), LISTEN)) == listen(pcm)


def test_two_scenes_give_two_answers():
    pcm = np.concatenate([scene("room", 96_000, 1), scene("alarm", 96_000, 2)])
    assert [text for text in story(listen(pcm)) if text != "unsure"] == ["room", "alarm"]


@pytest.mark.parametrize("seed", range(3))
def test_decisions_follow_the_documented_rule(seed):
    settings = ListenSettings(smoothing_seconds=0.7, hysteresis=0.15, unsure_below=0.7)
    retained = math.exp(-0.512 / 0.7)
    decisions, smoothed, held = listen(wavering(seed), settings), None, None
    for decision in decisions:
        heard = (np.array(decision.scores) + 128) / 256
        smoothed = heard if smoothed is None else retained * smoothed + (1 - retained) * heard
        if held is None or smoothed[held] < max(smoothed.max(), 0.7) - 0.15:
            held = smoothed.argmax() if smoothed.max() >= 0.7 else None
        label = smoothed.argmax() if held is None else held
        assert decision.outcome == ("unsure" if held is None else "sure")
        assert decision.label == classifier().labels[label]
        assert decision.confidence == pytest.approx(smoothed[label], abs=1.1 / 256)
    assert {"room", "street", "unsure"} <= set(story(decisions))


@pytest.mark.parametrize("calming", [{"smoothing_seconds": 3}, {"hysteresis": 0.4}])
def test_smoothing_and_hysteresis_each_calm_the_answer(calming):
    pcm = wavering(0)
    assert len(story(listen(pcm, replace(INSTANT, **calming)))) < len(story(listen(pcm, INSTANT)))


@pytest.mark.parametrize("constant", [32_760, -32_768, 0, 123])
def test_a_constant_is_a_dead_microphone_and_no_scene(constant):
    (decision,) = listen(np.full(32_000, constant, np.int16))
    assert (decision.text, decision.label) == ("microphone dead", None)


def test_the_faintest_sound_is_not_a_dead_microphone():
    assert listen(tone(1000, 1))[0].outcome != "dead"


def test_a_microphone_that_dies_and_recovers_starts_afresh():
    pcm = [scene("alarm", 64_000), np.zeros(64_000, np.int16), scene("street", 64_000)]
    decisions = listen(np.concatenate(pcm))
    assert story(decisions)[0] == "alarm"
    assert story(decisions)[-1] == "street"
    revived = decisions[1 + max(d.window for d in decisions if d.outcome == "dead")]
    assert revived.confidence == (max(revived.scores) + 128) / 256


def test_overload_is_clipping_but_a_loud_sound_or_a_click_is_not():
    assert listen(to_pcm(pink_noise(-15) * 4.0))[0].text == "microphone clipping"
    assert listen(pink_noise(-15))[0].outcome != "clipping"
    clicked = scene("street", 32_000)
    clicked[5000:5040] = -32_768
    assert listen(clicked)[0].text == "street"


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("label", ["room", "street", "alarm"])
def test_an_offset_does_not_change_the_class(label, offset):
    assert listen(to_pcm(scene(label, 32_000, 7) + OFFSETS[offset]))[0].text == label


def test_a_library_that_does_not_fit_states_its_whole_need():
    with pytest.raises(DoesNotFit) as refusal:
        emit_library(classifier(), LISTEN, cpu="cortex-m4", ram_bytes=4000, flash_bytes=4000)
    ram, flash = refusal.value.ram_bytes, refusal.value.flash_bytes
    library = emit_library(classifier(), LISTEN, cpu="cortex-m4", ram_bytes=ram, flash_bytes=flash)
    assert 4000 < library.ram_bytes <= ram
    assert 4000 < library.flash_bytes <= flash


@pytest.mark.parametrize("change", [{"samples": 16_000}, {"labels": ("a", "b")}])
def test_a_network_of_another_shape_is_refused(change):
    with pytest.raises(EdgeascError, match="Train it again"):
        emit_library(replace(classifier(), **change), LISTEN, cpu="portable")
