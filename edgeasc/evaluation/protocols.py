"""Scoring a classifier on chosen segments, on random windows, on whole clips and at other gains."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edgeasc.data.audio import FULL_SCALE, to_int16
from edgeasc.data.dataset import Clip, Dataset
from edgeasc.dsp.settings import SegmentSettings
from edgeasc.dsp.windows import gate_windows
from edgeasc.evaluation.metrics import chance_of_loss
from edgeasc.evaluation.results import ClipResult, GainPoint, Precision, Scores
from edgeasc.parallel import parallel_map
from firmware_gen.errors import EdgeascError

WINDOWS = 16  # of each recording, one from each equal part of it
GAINS_DB = (-36, -24, -18, -12, -6, 0, 6, 12)
MAX_INT8_LOSS = 0.05
SIGNIFICANCE = 0.05
_SURE_SHARE = 0.95
_BATCH = 32

# From clips shaped (n, samples) to each one's probabilities.
Scorer = Callable[[NDArray[np.int16]], NDArray[np.float32]]


class QuantizationLossError(EdgeascError):
    """The int8 network is clearly worse than the float one."""


def score_clips(
    dataset: Dataset,
    clips: Sequence[Clip],
    scorers: Mapping[Precision, Scorer],
    settings: SegmentSettings,
    *,
    windows: int = WINDOWS,
) -> tuple[ClipResult, ...]:
    """Score clips at each precision.

    The random windows depend on the recording's name alone, so every model meets the same ones.
    """

    def score(number: int) -> ClipResult:
        clip = clips[number]
        recording = dataset.recording(clip)
        every, passing = gate_windows(recording, settings)
        rng = np.random.default_rng(zlib.crc32(clip.source.encode(errors="replace")))
        drawn = ((np.arange(windows) + rng.random(windows)) / windows * len(every)).astype(int)
        starts, gated = every[drawn], passing[drawn]
        combined = starts[gated] if gated.any() else [rng.choice(every[passing])]
        distinct = np.unique([clip.position, *starts, *combined])
        pcm = np.stack([recording[at : at + dataset.clip_samples] for at in distinct])
        scores = {}
        for precision, scorer in scorers.items():
            found = scorer(pcm).astype(np.float64)
            each = found[distinct.searchsorted(starts)]
            scores[precision] = Scores(
                segment=_rounded(found[distinct.searchsorted(clip.position)]),
                clip=_rounded(found[distinct.searchsorted(combined)].mean(axis=0)),
                windows=tuple(each.argmax(axis=1).tolist()),
                confidences=_rounded(each.max(axis=1)),
            )
        facts = (clip.file, clip.source, int(targets[number]))
        return ClipResult(*facts, tuple(starts.tolist()), tuple(gated.tolist()), scores)

    targets = dataset.targets(clips)
    return tuple(parallel_map(score, range(len(clips)), description="Scoring", threads=True))


def gain_curve(dataset: Dataset, clips: Sequence[Clip], scorer: Scorer) -> tuple[GainPoint, ...]:
    """Measure accuracy on the chosen segments, once scaled, rounded and clipped to 16 bits."""
    right = np.zeros(len(GAINS_DB))
    for first in range(0, len(clips), _BATCH):
        some = clips[first : first + _BATCH]
        audio, truth = dataset.pcm(some) / np.float32(FULL_SCALE), dataset.targets(some)
        for index, gain in enumerate(GAINS_DB):
            right[index] += np.sum(scorer(to_int16(audio * 10 ** (gain / 20))).argmax(1) == truth)
    return tuple(map(GainPoint, GAINS_DB, (right / len(clips)).tolist()))


def check_quantization(validation: Sequence[ClipResult]) -> None:
    """Refuse an int8 network that is over 5 points below its float one, beyond chance."""
    before = np.array([clip.hit("segment", "float") for clip in validation])
    after = np.array([clip.hit("segment", "int8") for clip in validation])
    chance = chance_of_loss(before, after)
    if np.sum(before - after) > MAX_INT8_LOSS * len(validation) and chance < SIGNIFICANCE:
        raise QuantizationLossError(
            f"Quantization broke this model: on {len(validation):,} validation clips, int8 scores "
            f"{after.mean():.1%} and float {before.mean():.1%} (p = {chance:.2g} by McNemar's "
            "test). Use logarithmic features, batch normalisation or weight decay."
        )


def unsure_threshold(validation: Sequence[ClipResult], classes: int) -> float:
    """Return the confidence that 95 % of the right int8 decisions on gated windows reach.

    It is at most halfway between chance and certainty, so that easy data does not set it near 1.
    """
    confidences = [
        confidence
        for clip in validation
        for scores in [clip.scores["int8"]]
        for gated, chosen, confidence in zip(
            clip.gated, scores.windows, scores.confidences, strict=True
        )
        if gated and chosen == clip.truth
    ]
    reached = np.quantile(confidences or [1.0], 1 - _SURE_SHARE, method="lower")
    return min(float(reached), (1 + 1 / classes) / 2)


def _rounded(values: NDArray[np.float64]) -> tuple[float, ...]:
    return tuple(values.round(8).tolist())  # 8 decimals hold a multiple of 1/256 exactly
