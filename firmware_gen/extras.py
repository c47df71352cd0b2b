"""The optional packages, and how to get one into this very environment."""

import importlib.util
import shlex
import shutil
import sys

from firmware_gen.errors import EdgeascError

EXTRAS = {"train": "tensorflow", "flash": "pyocd", "cluster": "distributed"}  # and their packages


def install_command(*arguments: str) -> str:
    """Return the command that installs into this environment, which may be without pip."""
    if importlib.util.find_spec("pip") is None and shutil.which("uv"):
        return shlex.join(["uv", "pip", "install", "--python", sys.executable, *arguments])
    return shlex.join([sys.executable, "-m", "pip", "install", *arguments])


def has_extra(extra: str) -> bool:
    """Tell whether an extra is installed, without importing it."""
    return importlib.util.find_spec(EXTRAS[extra]) is not None


def extra_remedy(extra: str) -> str:
    """Say how to add an extra. It names the extra's package, since no index has edgeasc."""
    return f"Add the `{extra}` extra's package: `{install_command(EXTRAS[extra])}`."


def require_extra(extra: str, need: str) -> None:
    """Refuse unless an extra is installed. `need` says what it is wanted for."""
    if not has_extra(extra):
        raise EdgeascError(f"{need}, which is not installed. {extra_remedy(extra)}")
