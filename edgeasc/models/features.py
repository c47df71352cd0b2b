"""What a network is fed: the board's own front end or, on the host alone, feature images."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgeasc.recipe import Recipe
from firmware_gen.frontend.host import HostFrontend
from firmware_gen.frontend.normalisation import Normalisation
from firmware_gen.frontend.settings import FrontendSettings

Floats = NDArray[np.float32]
PcmMap = Callable[[NDArray[np.int16]], Floats]  # takes clips shaped (n, samples)


@dataclass(frozen=True)
class Features:
    """A recipe's features, and what training may assume about them."""

    recipe: Recipe

    @property
    def frontend(self) -> FrontendSettings | None:
        """Return the board's front end, if these are its features."""
        return None if self.recipe.image.kind else self.recipe.frontend

    @property
    def shape(self) -> tuple[int, int]:
        """Return the (rows, columns) of one clip."""
        if self.frontend:
            return self.frontend.shape(self.recipe.segment.samples)
        return self.recipe.image.size, self.recipe.image.size

    @property
    def hop(self) -> int | None:
        """Return the samples a row, if a window's features are rows of a longer stretch's."""
        return self.frontend.hop if self.frontend and not self.frontend.resize else None

    @property
    def floor_db(self) -> float | None:
        """Return the lowest value, if the features are powers in decibels."""
        if self.frontend and self.frontend.features in ("log-mel", "log-magnitude"):
            return self.frontend.floor_db
        return None

    def of(self, samples: int | None = None) -> PcmMap:
        """Return the map from audio of this length (by default, a clip's) to its features."""
        if self.frontend:
            return HostFrontend(self.frontend, samples or self.recipe.segment.samples)
        from edgeasc.dsp.images import feature_images

        return lambda pcm: feature_images(pcm, self.recipe.image)

    def normalisation(self, training: Floats) -> Normalisation:
        """Measure training features. Images come standardised."""
        if not self.frontend:
            return Normalisation((0.0,), (1.0,))
        return Normalisation.fit(training, per_column=self.frontend.features == "mfcc")
