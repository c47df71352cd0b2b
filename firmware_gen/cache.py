"""The user's cache: tools and builds that can always be made again."""

import os
from pathlib import Path

import platformdirs


def cache_folder(name: str) -> Path:
    """Return the cache's subfolder `name`, created. `EDGEASC_CACHE` moves the whole cache."""
    root = os.environ.get("EDGEASC_CACHE") or platformdirs.user_cache_dir("edgeasc")
    folder = Path(root).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder
