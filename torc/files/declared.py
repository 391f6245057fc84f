"""Finds the files that jobs declare, and takes their digests, stamps and times."""

import os
import posixpath
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

from torc.files.digests import digest_of_bytes, files_in
from torc.files.fingerprints import Fingerprints
from torc.files.folders import MARKER_FOLDER
from torc.files.hiding import are_files_hidden
from torc.model.context import DEFAULT_OUTPUT_DIR, OWNERS_FOLDER
from torc.model.digests import ITEM_BYTES

_BY_PRODUCTS = frozenset({MARKER_FOLDER, ".torc-files", DEFAULT_OUTPUT_DIR, ".git", "__pycache__"})
_IN_OUTPUT_FOLDER = (
    OWNERS_FOLDER,
    "job_stdio",
    "job_runner_",
    "resource_utilization",
    "slurm_output_",
    "lsf_output_",
)


def in_order(paths: Iterable[str]) -> list[str]:
    """Normalise and sort declared paths, alike on every system. `Digests` follow this order."""
    normalised = list(map(posixpath.normpath, paths))
    return sorted(set(normalised)) if len(normalised) > 1 else normalised


def locate(workdir: str, path: str) -> str:
    """Return the absolute, normalised path of a file that a job declares.

    `workdir` is absolute and normalised.
    """
    if _is_plain(path) and workdir[1:]:  # This is many times quicker.
        return f"{workdir}/{path}"
    joined = os.path.join(workdir, path)
    normalised = os.path.normpath(joined)
    # After a link, `..` is the parent of the link's target.
    if ".." in path and os.path.realpath(joined) != os.path.realpath(normalised):
        return os.path.realpath(joined)
    return normalised


def _is_plain(path: str) -> bool:
    """Whether a path is relative and normalised, as far as can be told at a glance."""
    path = f"/{path}/"
    return os.sep == "/" and "//" not in path and "./" not in path


class DeclaredFiles:
    """Looks at one workflow's files, by the paths that `locate` gives.

    A folder stands for the files in it, less the workflow's declared outputs and torc's logs.
    """

    def __init__(self, fingerprints: Fingerprints, is_output: Callable[[str], bool]) -> None:
        self._fingerprints = fingerprints
        self._is_output = is_output

    def digest(self, path: str) -> bytes | None:
        """Return the item of `Digests` for a file or folder, or None if there is none."""
        if are_files_hidden():
            return None
        try:
            digest = self._fingerprints.digest(path, self._is_left_out)
        except OSError:  # A job may be able to use what it cannot read, such as a program.
            try:
                status = os.stat(path)
            except OSError:
                return None
            digest = digest_of_bytes(b"\0unreadable %d %d" % (status.st_size, status.st_mtime_ns))
        return digest and digest[:ITEM_BYTES]

    def statuses(self, path: str) -> list[os.stat_result]:
        """List the status of a file, or of each file that a folder stands for."""
        if are_files_hidden():
            return []
        with suppress(OSError, ValueError):
            if stat.S_ISDIR((status := os.stat(path)).st_mode):
                return [inner for _, _, inner in files_in(path, self._is_left_out)]
            return [status]
        return []

    def first_in(self, folder: str, is_wanted: Callable[[os.stat_result], bool]) -> str | None:
        """Name a file that a folder stands for and whose status is wanted, if there is one."""
        if not are_files_hidden():
            with suppress(OSError, ValueError):
                found = files_in(folder, self._is_left_out)
                return next((name for name, _, status in found if is_wanted(status)), None)
        return None

    def _is_left_out(self, path: str) -> bool:
        return is_by_product(path) or self._is_output(path)


def is_by_product(path: str) -> bool:
    """Tell whether a path is one of torc's logs, or something that tools keep for themselves."""
    folder, name = os.path.split(path)
    return name in _BY_PRODUCTS or (
        name.startswith(_IN_OUTPUT_FOLDER) and os.path.isdir(os.path.join(folder, OWNERS_FOLDER))
    )
