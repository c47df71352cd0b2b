"""The image networks: the AlexNet family and the compact networks that it is compared with."""

from typing import Annotated, Literal

import msgspec

from firmware_gen.settings import Settings

AlexNetPreset = Literal["alexnet", "alexnet-20", "malexnet-27", "malexnet-33"]
CompactNetwork = Literal["squeezenet", "shufflenet", "mobilenet-v2", "nasnet-mobile"]
ImageArchitecture = Literal[AlexNetPreset, CompactNetwork]
Activation = Literal["relu", "leaky", "clipped", "elu", "tanh"]
Removable = Literal["conv2", "conv3", "conv4", "conv5"]
Count = Annotated[int, msgspec.Meta(ge=1, le=65536)]


class FamilySettings(Settings, frozen=True):
    """A recipe's `[network.family]` table: changes to an AlexNet preset."""

    activations: Annotated[tuple[Activation, ...], msgspec.Meta(min_length=1)] | None = None
    removed: tuple[Removable, ...] | None = None
    added: tuple[Count, ...] | None = None  # filters of each further grouped convolution
    dense: Annotated[tuple[Count, ...], msgspec.Meta(max_length=2)] | None = None  # hidden units
    dense_divisor: Count | None = None
    stem_kernel: Count = 11
    stem_stride: Count = 4
    normalisation: Literal["cross-channel", "batch", "none"] = "cross-channel"
    dropout: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.5
