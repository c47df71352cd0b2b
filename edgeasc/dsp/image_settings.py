"""The settings of feature images."""

from typing import Annotated, Literal, get_args

import msgspec

from firmware_gen.errors import EdgeascError
from firmware_gen.settings import Settings

ImageKind = Literal["scalogram", "log-mel", "mfcc"]
IMAGE_KINDS: tuple[ImageKind, ...] = get_args(ImageKind)


class ImageSettings(Settings, frozen=True):
    """A recipe's `[image]` table. With a `kind`, the network sees images made on the host."""

    kind: ImageKind | None = None
    size: Annotated[int, msgspec.Meta(ge=8, le=1024)] = 227

    def require_device(self) -> None:
        """Refuse features that a board cannot compute."""
        if self.kind is not None:
            raise EdgeascError(
                f"This recipe's features are {self.kind} images (`image.kind`), which a board "
                "cannot compute: they take floating-point arithmetic over a whole stored clip and "
                "a bicubic resize. Train with the `domestic` recipe, or with any recipe that "
                "leaves `image.kind` unset and so uses the board's own front end."
            )
