"""Installs conda-forge's Valkey, as a script, in the folder that its argument names."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve


async def install_valkey(prefix: Path) -> None:
    """Install Valkey and the libraries that it needs under `prefix`."""
    records = await solve(
        ["conda-forge"], ["valkey-server"], virtual_packages=VirtualPackage.detect()
    )
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install_valkey(Path(sys.argv[1])))
    except Exception as error:  # rattler's errors share no base class.
        sys.exit(" ".join(str(error).split()))
    # rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
