"""Find Renode, installing it into the user's cache when it is first needed."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import filelock

from firmware_gen.cache import cache_folder
from firmware_gen.errors import EdgeascError

VERSION = "1.16.1"
SETTING = "EDGEASC_RENODE"


def installed_renode() -> list[str] | None:
    """Return the command that starts the user's own Renode, or the cached one, if there is one."""
    if own := os.environ.get(SETTING):
        if program := shutil.which(Path(own).expanduser()):
            return [str(Path(program).absolute())]
        raise EdgeascError(f"{SETTING} is {own!r}, which is not a program. Mend it or unset it.")
    prefix = _prefix()
    command = [prefix / "lib/dotnet/dotnet", "exec", prefix / "libexec/renode-cli/Renode.dll"]
    return list(map(str, command)) if (prefix / "complete").exists() else None


def renode_command() -> list[str]:
    """Return the command that starts Renode, after installing it if need be."""
    if command := installed_renode():
        return command
    with filelock.FileLock(cache_folder("renode") / "lock"):
        if not installed_renode():
            print(f"Installing Renode {VERSION} into {_prefix()} (1 GB, once) ...", file=sys.stderr)
            shutil.rmtree(_prefix(), ignore_errors=True)
            try:
                asyncio.run(_install(_prefix()))
            except Exception as error:  # rattler's errors have no common base
                raise EdgeascError(
                    f"Renode could not be installed from conda-forge: {error}\n"
                    f"Check the network and the free space, or set {SETTING} to your own Renode."
                ) from None
            (_prefix() / "complete").touch()
    return renode_command()


def _prefix() -> Path:
    return cache_folder("renode") / VERSION


async def _install(prefix: Path) -> None:
    import rattler

    downloads = cache_folder("conda")
    packages = await rattler.solve(
        ["conda-forge"],
        [f"renode-cli =={VERSION}"],
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(packages, prefix, cache_dir=downloads, show_progress=sys.stderr.isatty())
