"""Checks that a job left its declared output files."""

import os
from contextlib import suppress

from torc.files.mounts import is_on_network

LOCAL_TIMEOUT_SECONDS = 2
NETWORK_TIMEOUT_SECONDS = 30


def missing(paths: list[str]) -> list[str]:
    """Those of the paths that do not exist."""
    return [path for path in paths if not (os.path.exists(path) or _appears_when_listed(path))]


def timeout_seconds(path: str) -> float:
    """How long a file that another node wrote may take to show here."""
    return NETWORK_TIMEOUT_SECONDS if is_on_network(path) else LOCAL_TIMEOUT_SECONDS


def _appears_when_listed(path: str) -> bool:
    """Look again after listing the folder, which makes an NFS client forget what was absent."""
    with suppress(OSError), os.scandir(os.path.dirname(path)) as entries:
        next(entries, None)
    return os.path.exists(path)
