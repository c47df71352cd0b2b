"""The sources of the application that the harness talks to, for any hardware."""

import zlib

import msgspec

from firmware_gen.ctext import read_c, render
from firmware_gen.errors import EdgeascError
from firmware_gen.library.settings import ListenSettings

_OWN_PREFIXES = ("app", "board", "link", "port", "serial", "startup")


def listen_digest(listen: ListenSettings) -> int:
    """Return 32 bits by which a board shows that it listens with these settings."""
    return zlib.crc32(msgspec.json.encode(listen))


def application_sources(name: str, listen: ListenSettings) -> dict[str, str]:
    """Return the flat files of the application around the library `name`. See `app.h`."""
    if name.lower() in _OWN_PREFIXES:
        raise EdgeascError(f"The firmware uses the name {name!r} itself. Choose another.")
    return {
        "app.h": read_c("app/app.h"),
        "app.c": read_c("app/app.c"),
        "app_config.h": render(
            "app/app_config.h.j2", name=name, listen_digest=listen_digest(listen)
        ),
        "link.h": read_c("link/link.h"),
        "link.c": read_c("link/link.c"),
    }
