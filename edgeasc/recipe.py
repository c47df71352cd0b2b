"""Recipes: every setting of a run, as one TOML file."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import tomli_w

from edgeasc.data.settings import DataSettings
from edgeasc.dsp.image_settings import ImageSettings
from edgeasc.dsp.settings import SegmentSettings
from edgeasc.models.settings import NetworkSettings, TrainingSettings
from edgeasc.storage import check_version
from firmware_gen.errors import EdgeascError
from firmware_gen.frontend.settings import FrontendSettings
from firmware_gen.library.settings import ListenSettings
from firmware_gen.settings import Settings, read_toml, to_settings

VERSION = 1
DEFAULT = "compact"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}


class Budget(Settings, frozen=True):
    """A recipe's `[budget]` table: limits on the whole firmware, which export and verify hold."""

    accuracy: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    latency_ms: Annotated[float, msgspec.Meta(gt=0)] | None = None
    ram_bytes: Annotated[int, msgspec.Meta(gt=0)] | None = None
    flash_bytes: Annotated[int, msgspec.Meta(gt=0)] | None = None


class Recipe(Settings, frozen=True):
    """The settings of every stage."""

    data: DataSettings = DataSettings()
    segment: SegmentSettings = SegmentSettings()
    frontend: FrontendSettings = FrontendSettings()
    image: ImageSettings = ImageSettings()
    network: NetworkSettings = NetworkSettings()
    training: TrainingSettings = TrainingSettings()
    listen: ListenSettings = ListenSettings()
    budget: Budget = Budget()


def load_recipe(name_or_file: str | Path = DEFAULT) -> Recipe:
    """Load a built-in recipe, or a file. A file's `base` names a built-in one to start from.

    The paths in a file start at its own folder.
    """
    path = BUILT_IN.get(str(name_or_file), Path(name_or_file))
    if not path.is_file():
        raise EdgeascError(
            f"There is no recipe {str(name_or_file)!r}. "
            f"Give a TOML file or a built-in name: {', '.join(BUILT_IN)}."
        )
    table = read_toml(path)
    check_version(table.pop("version", VERSION), VERSION, source=path)
    base = table.pop("base", None)
    if base is not None and str(base) not in BUILT_IN:
        raise EdgeascError(f"{path}: `base` must be one of: {', '.join(BUILT_IN)}.")
    recipe = revise(load_recipe(base) if base else Recipe(), table, source=path)
    return located(recipe, path.parent)


def revise(recipe: Recipe, changes: Mapping[str, Any], *, source: str | Path = "recipe") -> Recipe:
    """Return `recipe` with nested `changes`, such as `{"training": {"epochs": 3}}`, checked.

    TOML has no null, so False unsets a setting that can be unset.
    """
    table = _merged(msgspec.to_builtins(recipe), changes, Recipe())
    return to_settings(table, Recipe, source=source, other_keys=("base", "version"))


def named_files(recipe: Recipe) -> dict[str, Path]:
    """Return the user's files that a recipe names, by key."""
    source = recipe.network.architecture.rpartition(":")[0]
    names = {
        "network.architecture": source if source.endswith(".py") else None,
        "training.starting_weights": recipe.training.starting_weights,
    }
    return {key: Path(name) for key, name in names.items() if name}


def located(recipe: Recipe, folder: Path) -> Recipe:
    """Return `recipe` with absolute paths, where relative ones start at `folder`."""

    def absolute(path: Path) -> Path:
        path = folder / os.path.expanduser(path)  # noqa: PTH111 (a name may begin with ~)
        return path.parent.resolve() / path.name  # a link's target may have another suffix

    return _with_paths(recipe, absolute)


def stage_table(recipe: Recipe) -> dict[str, Any]:
    """Return the settings that identify a stage. A file counts by its name, wherever it lies."""
    return as_table(_with_paths(recipe, lambda path: Path(path.name)))


def as_table(settings: Settings) -> dict[str, Any]:
    """Return settings as the nested values that TOML and JSON hold, without the unset ones."""
    return _without_none(msgspec.json.decode(msgspec.json.encode(settings)))


def recipe_text(recipe: Recipe, folder: Path | None = None) -> str:
    """Return `recipe` as TOML with every setting spelled out, so that no later default moves it.

    Paths within `folder`, where the text is to be kept, are relative, so that they move with it.
    """
    if folder:
        top = folder.resolve()
        recipe = _with_paths(recipe, lambda p: p.relative_to(top) if p.is_relative_to(top) else p)
    return tomli_w.dumps({"version": VERSION, **as_table(recipe)})


def _with_paths(recipe: Recipe, change: Callable[[Path], Path]) -> Recipe:
    files, replace = named_files(recipe), msgspec.structs.replace
    network, training = recipe.network, recipe.training
    if path := files.get("network.architecture"):
        function = network.architecture.rpartition(":")[2]
        network = replace(network, architecture=f"{change(path)}:{function}")
    if path := files.get("training.starting_weights"):
        training = replace(training, starting_weights=str(change(path)))
    return replace(recipe, network=network, training=training)


def _without_none(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_none(item) for key, item in value.items() if item is not None}
    return [_without_none(item) for item in value] if isinstance(value, list) else value


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any], blank: object) -> dict[str, Any]:
    """Lay `changes` over `base`. `blank` has the defaults, which are None where None is allowed."""
    merged = dict(base)
    for key, value in changes.items():
        default = getattr(blank, key, ...)
        if isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            merged[key] = _merged(base[key], value, default)
        else:
            merged[key] = None if value is False and default is None else value
    return merged
