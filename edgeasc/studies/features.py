"""The domestic-sounds paper's Tables 3 and 4: scalograms against log-mel images and MFCCs."""

import itertools
from collections import Counter
from collections.abc import Sequence

import msgspec

from edgeasc.data.dataset import Dataset
from edgeasc.dsp.image_settings import IMAGE_KINDS, ImageKind, ImageSettings
from edgeasc.dsp.images import feature_images
from edgeasc.studies.comparison import Row, compare, median_seconds
from edgeasc.studies.study import Changes, Failure, Study

_READINGS = 100


class FeaturesTable(msgspec.Struct, frozen=True):
    """Table 3's two halves, with a row for each feature, and Table 4."""

    synthetic: bool
    seeds: int
    architecture: str
    width: float
    size: int
    imbalanced: list[Row]  # trained on every clip
    balanced: list[Row]  # on equally many of each class; empty if the corpus has that already
    extraction_seconds: dict[str, float]  # from a clip to its image, on one thread
    failures: list[Failure]


def study_features(
    study: Study, *, kinds: Sequence[ImageKind] = IMAGE_KINDS, seeds: int = 3
) -> FeaturesTable:
    """Train the recipe's network on each kind of image, with and without balanced classes."""
    recipe = study.recipe
    dataset, _ = study.dataset(recipe)
    counts = Counter(clip.label for clip in dataset.part("train"))
    trainings: dict[str, Changes] = {"imbalanced": {"balance": "none"}}
    if (kept := len(counts) * min(counts.values())) < counts.total():
        # As in the paper, fewer clips get more epochs: here, as many steps in all.
        epochs = round(recipe.training.epochs * counts.total() / kept)
        trainings["balanced"] = {"balance": "undersample", "epochs": epochs}
    variants = {
        f"{kind}, {half}": {"image": {"kind": kind}, "training": training}
        for half, training in trainings.items()
        for kind in kinds
    }
    outcome = study.run(variants, seeds=seeds)
    halves = {
        half: compare({kind: outcome.trials[f"{kind}, {half}"] for kind in kinds})
        for half in trainings
    }
    size = recipe.image.size
    table = FeaturesTable(
        outcome.synthetic,
        seeds,
        recipe.network.architecture,
        recipe.network.width,
        size,
        halves["imbalanced"],
        halves.get("balanced", []),
        {kind: _extraction_seconds(dataset, ImageSettings(kind, size)) for kind in kinds},
        outcome.failures,
    )
    study.save("features", table)
    return table


def _extraction_seconds(dataset: Dataset, settings: ImageSettings) -> float:
    clips = itertools.cycle(dataset.pcm(dataset.part("test")[:_READINGS]))
    return median_seconds(lambda: feature_images(next(clips)[None], settings), _READINGS)
