"""Training examples: a bank of features, and the batches drawn from it.

Every draw follows from the seed and the step alone, so a resumed training repeats it exactly.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from edgeasc.data.dataset import Clip, Dataset
from edgeasc.dsp.windows import gate_windows
from edgeasc.models.augment import augmented, draw_length
from edgeasc.models.features import Features, Floats
from edgeasc.models.settings import TrainingSettings
from edgeasc.parallel import parallel_map
from firmware_gen.frontend.settings import SAMPLE_RATE

Indices = NDArray[np.int64]

BANK_BYTES = 2**30  # more copies than fit in this are made in rounds, as the training goes on
_STRETCH = 2  # an augmented copy is about this many clips long, and yields many crops
_DRAWS_PER_COPY = 8  # more copies than this allows would mostly go unused
_NORMALISATION_EXAMPLES = 4096
_NORMALISATION_VALUES = 2**25  # fewer examples, if they are large
_PER_DECIBEL = math.log(10) / 10
_BALANCE, _COPIES, _ORDER, _BATCH, _SAMPLE = range(5)  # independent streams of random numbers


def count_steps(settings: TrainingSettings, clips: int, classes: int) -> int:
    """Return the length of a training on `clips` examples."""
    steps = settings.epochs * math.ceil(clips / settings.batch_size)
    return min(steps, settings.steps_per_class * classes or steps)


class Examples:
    """The training partition, as normalised features of shape (n, rows, columns, 1)."""

    def __init__(self, dataset: Dataset, features: Features) -> None:
        self._dataset, self._features = dataset, features
        self._settings = settings = features.recipe.training
        self._classes = len(dataset.labels)
        clips = dataset.part("train")
        if settings.balance == "undersample":
            members = self._members(dataset.targets(clips))
            chosen = _evenly(members, self._classes * min(map(len, members)), self._rng(_BALANCE))
            clips = [clips[index] for index in np.sort(chosen)]
        self.clips, self._targets = clips, dataset.targets(clips)
        self.steps = count_steps(settings, len(clips), self._classes)
        self.steps_per_epoch = math.ceil(len(clips) / settings.batch_size)
        self._epoch = functools.lru_cache(maxsize=1)(self._plan_epoch)
        self._round, self._rounds = 0, 1
        most = math.ceil(_NORMALISATION_VALUES / math.prod(features.shape))
        if settings.augment.enabled:
            self._bank, self._gate, self._rounds = self._empty_bank()
            self._augment()
            chosen = self._stratified(min(_NORMALISATION_EXAMPLES, most))
            measured = self._crops(chosen, self._rng(_SAMPLE))
        else:
            found = segment_features(dataset, clips, features)
            self._bank, self._gate = found[:, np.newaxis], np.ones((len(clips), 1, 1), bool)
            measured = found[:: math.ceil(len(found) / most)]
        self.normalisation = features.normalisation(measured)

    def batch(self, step: int) -> tuple[Floats, Floats]:
        """Return a step's inputs, and each one's share of every class."""
        self._reach(step)
        epoch, index = divmod(step, self.steps_per_epoch)
        chosen, rng = self._epoch(epoch)[index], self._rng(_BATCH, step)
        crops = self._crops(chosen, rng)
        shares = np.zeros((len(chosen), self._classes), np.float32)
        shares[np.arange(len(chosen)), self._targets[chosen]] = 1
        augment = self._settings.augment
        if augment.enabled and augment.mixup:
            weights = rng.beta(augment.mixup, augment.mixup, (len(chosen), 1)).astype(np.float32)
            weights = np.maximum(weights, 1 - weights)
            crops = mix(crops, np.roll(crops, 1, 0), weights[..., None], self._features.floor_db)
            shares = weights * shares + (1 - weights) * np.roll(shares, 1, 0)
        return self.inputs(crops), shares

    def calibration(self, count: int) -> tuple[Floats, Indices]:
        """Return about `count` unmixed inputs, equally many of each class, and their classes."""
        self._reach(self.steps - 1)
        chosen = self._stratified(count)
        return self.inputs(self._crops(chosen, self._rng(_SAMPLE))), self._targets[chosen]

    def inputs(self, features: Floats) -> Floats:
        """Turn features into the float network's inputs."""
        return self.normalisation(features)[..., np.newaxis]

    def _rng(self, stream: int, index: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._settings.seed, stream, index])

    def _members(self, targets: Indices) -> list[Indices]:
        return [np.flatnonzero(targets == target) for target in range(self._classes)]

    def _stratified(self, count: int) -> Indices:
        each = math.ceil(min(count, math.prod(self._bank.shape[:2])) / self._classes)
        return _evenly(self._members(self._targets), each * self._classes, self._rng(_SAMPLE))

    def _plan_epoch(self, epoch: int) -> list[Indices]:
        rng, order = self._rng(_ORDER, epoch), np.arange(len(self.clips))
        if self._settings.balance == "oversample":
            order = _evenly(self._members(self._targets), len(order), rng)
        return np.array_split(rng.permutation(order), self.steps_per_epoch)

    def _crops(self, chosen: Indices, rng: np.random.Generator) -> Floats:
        """Draw a copy of each chosen clip, and a window of it that passes the gate."""
        copies = rng.integers(self._bank.shape[1], size=len(chosen))
        gate = self._gate[chosen, copies]
        first = np.argmax(gate * (1 + rng.random(gate.shape)), axis=1)
        rows = first[:, None] + np.arange(self._features.shape[0])
        return self._bank[chosen[:, None], copies[:, None], rows].astype(np.float32, copy=False)

    @property
    def _copy_samples(self) -> int:
        samples = self._features.recipe.segment.samples
        return fft.next_fast_len(_STRETCH * samples, real=True) if self._features.hop else samples

    def _empty_bank(self) -> tuple[NDArray[np.floating], NDArray[np.bool_], int]:
        """Return room for one round's copies, and the number of rounds.

        The bank is (clips, copies, rows, columns), and the gate says which first rows pass.
        """
        clips, samples = len(self.clips), self._copy_samples
        draws = self.steps * self._settings.batch_size / clips
        wanted = min(self._settings.augment.copies, math.ceil(draws / _DRAWS_PER_COPY))
        rows, columns = self._features.of(samples)(np.zeros((1, samples), np.int16)).shape[1:]
        kind = np.dtype(np.float32 if self._features.floor_db is None else np.float16)
        room = max(BANK_BYTES // (clips * rows * columns * kind.itemsize), 1)
        rounds = math.ceil(wanted / room)
        copies, crops = math.ceil(wanted / rounds), rows - self._features.shape[0] + 1
        bank = np.empty((clips, copies, rows, columns), kind)
        return bank, np.ones((clips, copies, crops), bool), rounds

    def _reach(self, step: int) -> None:
        """Bring the bank to a step's round."""
        if (wanted := step * self._rounds // self.steps) != self._round:
            self._round = wanted
            self._augment()

    def _augment(self) -> None:
        """Fill the bank with this round's copies."""
        segment, augment = self._features.recipe.segment, self._settings.augment
        hop, samples, rows = self._features.hop, self._copy_samples, self._features.shape[0]
        extract, bank, gate = self._features.of(samples), self._bank, self._gate
        clips, copies, long_rows, _ = bank.shape

        def fill(index: int) -> None:
            clip, rng = self.clips[index], self._rng(_COPIES, self._round * clips + index)
            recording = self._dataset.recording(clip)
            starts, passing = gate_windows(recording, segment)
            near = np.abs(starts - clip.position) <= augment.reach_seconds * SAMPLE_RATE
            anchors = starts[near & passing] if np.any(near & passing) else [clip.position]
            for copy, anchor in enumerate(rng.choice(anchors, copies)):
                length = draw_length(samples, augment, rng)
                stretch = _around(recording, anchor + segment.samples // 2, length)
                pcm = augmented(stretch, samples, augment, rng)
                bank[index, copy] = extract(pcm[np.newaxis])[0]
                if hop:
                    energy = _window_energy(pcm, hop, long_rows, rows)
                    gate[index, copy] = energy >= segment.gate * energy.max()

        for _ in parallel_map(fill, range(clips), description="Augmenting", threads=True):
            pass


def segment_features(dataset: Dataset, clips: Sequence[Clip], features: Features) -> Floats:
    """Return the features of each clip's chosen segment."""
    extract, found = features.of(), np.empty((len(clips), *features.shape), np.float32)

    def fill(first: int) -> None:
        found[first : first + 16] = extract(dataset.pcm(clips[first : first + 16]))

    for _ in parallel_map(fill, range(0, len(clips), 16), description="Features", threads=True):
        pass
    return found


def mix(first: Floats, second: Floats, weights: Floats, floor_db: float | None) -> Floats:
    """Blend two batches of features, with `weights` for the first.

    Decibels blend as their sounds would: the second is brought to the level of the first, and the
    weights scale the amplitudes (between-class learning; Tokozume and others, 2018).
    """
    if floor_db is None:
        return weights * first + (1 - weights) * second
    own, other = np.exp(_PER_DECIBEL * first), np.exp(_PER_DECIBEL * second)
    peak, other_peak = (p.sum(axis=2).max(axis=1)[:, None, None] for p in (own, other))
    share = weights**2 / (weights**2 + (1 - weights) ** 2)
    power = share * own + (1 - share) * peak / other_peak * other
    return np.maximum(np.log(power) / _PER_DECIBEL, floor_db)


def _evenly(members: list[Indices], count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` indices, equally from each class, and repeat none before a class runs out."""
    each = math.ceil(count / len(members))
    columns = [np.resize(rng.permutation(indices), each) for indices in members]
    return np.stack(columns, axis=1)[:, rng.permutation(len(members))].ravel()[:count]


def _around(recording: NDArray[np.int16], centre: int, length: int) -> NDArray[np.int16]:
    """Return `length` samples as near to centred as fits. A shorter recording is looped."""
    if len(recording) < length:
        return np.resize(recording, length)
    start = min(max(centre - length // 2, 0), len(recording) - length)
    return recording[start : start + length]


def _window_energy(pcm: NDArray[np.int16], hop: int, rows: int, width: int) -> NDArray[np.float64]:
    """Return the energy of every `width` consecutive hops."""
    hops = np.resize(pcm, (rows, hop)).astype(np.float32)
    return np.convolve(np.einsum("ij,ij->i", hops, hops), np.ones(width), mode="valid")
