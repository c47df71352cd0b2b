"""The domestic-sounds paper's Tables 5 to 9: changes to AlexNet, and other compact networks."""

from collections.abc import Sequence
from typing import Any, get_args

import msgspec

from edgeasc.models.family_settings import CompactNetwork
from edgeasc.studies.comparison import Row, compare
from edgeasc.studies.study import Changes, Failure, Study
from firmware_gen.errors import EdgeascError

_AXES = ("activations", "removed", "added", "dense", "dense_divisor")


def _variant(architecture: str, *activations: str, **family: Any) -> tuple[str, Changes]:
    """Return a row's name, and its changes to the recipe."""
    notes = ["+".join(activations)] if activations else []
    if "removed" in family:
        notes.append(f"no {'/'.join(family['removed'])}")
    if "dense" in family:
        notes.append(f"dense {'/'.join(map(str, family['dense'])) or 'none'}")
    if "dense_divisor" in family:
        notes.append(f"dense over {family['dense_divisor']}")
    family |= {"activations": activations} if activations else {}
    network = {"architecture": architecture, "family": family}
    one_width = {"width": 1.0} if architecture == "nasnet-mobile" else {}
    return ", ".join([architecture, *notes]), {"network": network | one_width}


TABLES = {
    5: [
        _variant("alexnet"),
        _variant("alexnet-20"),
        *(_variant("alexnet-20", name) for name in ("elu", "leaky", "clipped")),
        _variant("alexnet-20", "leaky", dense=[]),  # the paper's AlexNet-17
    ],
    6: [
        _variant("alexnet-20", "relu", "relu"),
        *(_variant("alexnet-20", name, "leaky") for name in ("leaky", "relu", "tanh")),
    ],
    7: [
        _variant("alexnet"),
        _variant("alexnet", dense=[574, 574]),
        _variant("alexnet", dense_divisor=16),
        *(_variant("alexnet", "leaky", dense_divisor=divisor) for divisor in (16, 24)),
        _variant("alexnet", dense=[384, 192]),
    ],
    8: [
        *(_variant("alexnet", a, removed=["conv4"], dense=[384, 192]) for a in ("relu", "leaky")),
        *(_variant("alexnet-20", a, dense=[n]) for n in (576, 1064) for a in ("leaky", "relu")),
        *(_variant("alexnet", "leaky", dense=[units]) for units in (576, 384)),
        _variant("alexnet", "leaky", removed=["conv4"], dense_divisor=24),
        _variant("malexnet-27"),
        _variant("malexnet-27", dense_divisor=48),
        _variant("malexnet-33"),
    ],
    9: [_variant(name) for name in ("malexnet-33", *get_args(CompactNetwork))],
}


class NetworksTables(msgspec.Struct, frozen=True):
    """The paper's tables by title."""

    synthetic: bool
    seeds: int
    features: str
    width: float
    tables: dict[str, list[Row]]
    failures: list[Failure]


def study_networks(
    study: Study, *, tables: Sequence[int] = (), networks: Sequence[str] = (), seeds: int = 3
) -> NetworksTables:
    """Train the rows of some `tables`, and some architectures by name; by default, every table."""
    recipe = study.recipe
    if fixed := [key for key in _AXES if getattr(recipe.network.family, key) is not None]:
        raise EdgeascError(
            f"The recipe sets `network.family.{fixed[0]}`, which this study varies. Remove it."
        )
    numbers = tables if tables or networks else TABLES
    wanted = {f"Table {number}": dict(TABLES[number]) for number in numbers}
    if networks:
        wanted["Networks"] = dict(map(_variant, networks))
    variants = {name: changes for rows in wanted.values() for name, changes in rows.items()}
    outcome = study.run(variants, seeds=seeds)
    kind, size = recipe.image.kind, recipe.image.size
    found = NetworksTables(
        outcome.synthetic,
        seeds,
        f"{kind} images of {size} x {size}" if kind else recipe.frontend.features,
        recipe.network.width,
        {title: compare({n: outcome.trials[n] for n in rows}) for title, rows in wanted.items()},
        outcome.failures,
    )
    study.save("networks", found)
    return found
