"""The base of every group of settings, and the reading of such groups from TOML."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from firmware_gen.errors import EdgeascError


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One TOML table. TOML has no null, so a setting that can be None must default to None."""


S = TypeVar("S", bound=Settings)


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file, with or without a byte-order mark."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EdgeascError(f"{path} is not valid TOML in UTF-8: {error}.") from None


def to_settings(
    table: Mapping[str, Any], kind: type[S], *, source: str | Path, other_keys: Collection[str] = ()
) -> S:
    """Check `table` against `kind`. A mistake names `source`, the key and the nearest valid one.

    `other_keys` are valid in the file too, and the caller has taken them out of `table`.
    """
    try:
        return msgspec.convert(table, kind)
    except (msgspec.ValidationError, EdgeascError) as error:
        message = str(error).replace("`$.", "`").replace(" | null`", "`")
        where = re.search(r"at `(.+)`$", message)
        known = _describe(msgspec.inspect.type_info(kind))
        if typo := re.match(r"Object contains unknown field `(.+?)`", message):
            key = f"{where[1]}.{typo[1]}" if where else typo[1]
            nearest = _nearest(key, [*known, *other_keys])
            message = f"There is no key `{key}`. The nearest valid key is `{nearest}`"
            if where and "." not in nearest and key.endswith(f".{nearest}"):
                message += ", outside any table"
        elif where and (choices := _choices(known.get(re.sub(r"\[\d+]", "", where[1])))):
            message += f". Choose one of: {', '.join(map(str, choices))}"
        raise EdgeascError(f"{source}: {message.rstrip('.')}.") from None


def _nearest(key: str, known: list[str]) -> str:
    """Prefer the right name in another table to a like name, and never offer the key's table."""
    table, _, name = key.rpartition(".")
    misplaced = [other for other in known if other.rpartition(".")[2] == name]
    others = [other for other in known if other != table]
    return difflib.get_close_matches(key, misplaced or others, 1, 0)[0]


def _inner(kind: msgspec.inspect.Type | None) -> list[msgspec.inspect.Type]:
    """Return a union's options, or the type of an array's items."""
    return list(filter(None, (*getattr(kind, "types", ()), getattr(kind, "item_type", None))))


def _choices(kind: msgspec.inspect.Type | None) -> list[object]:
    return [*getattr(kind, "values", ()), *(c for inner in _inner(kind) for c in _choices(inner))]


def _describe(kind: msgspec.inspect.Type, prefix: str = "") -> dict[str, msgspec.inspect.Type]:
    """Return the type of every dotted key under `kind`."""
    keys: dict[str, msgspec.inspect.Type] = {}
    for inner in _inner(kind):
        keys |= _describe(inner, prefix)
    for field in getattr(kind, "fields", ()):
        keys[prefix + field.encode_name] = field.type
        keys |= _describe(field.type, f"{prefix}{field.encode_name}.")
    return keys
