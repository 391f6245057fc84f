"""Tells whether an attempt has written its declared outputs."""

import os
import stat
import time
from contextlib import suppress

from torc.files.declared import is_by_product
from torc.files.digests import files_in
from torc.files.fingerprints import stamp_of, tick_seconds
from torc.files.mounts import is_on_network

LOCAL_TIMEOUT_SECONDS = 2
NETWORK_TIMEOUT_SECONDS = 30


class Output:
    """One declared output, and how it was before the command started."""

    __slots__ = ("_before", "path")

    def __init__(self, path: str) -> None:
        """Look at the path. If it has only just been written, wait for its clock to move on."""
        self.path = path
        statuses = statuses_at(path)
        self._before = set(map(stamp_of, statuses))
        if statuses:
            newest = max(statuses, key=lambda status: status.st_ctime_ns)
            if 0 <= (age := time.time() - newest.st_ctime) < tick_seconds(newest):
                time.sleep(tick_seconds(newest) - age)

    def was_written(self) -> bool:
        """Whether it exists, and has changed. Of a pipe or a device, only the first can be told."""
        if not self._before:
            return os.path.exists(self.path)
        statuses = statuses_at(self.path)
        if statuses and not (stat.S_ISREG(mode := statuses[0].st_mode) or stat.S_ISDIR(mode)):
            return True
        return bool(statuses) and set(map(stamp_of, statuses)) != self._before

    @property
    def held_files(self) -> bool:
        """Whether it was a folder with files in it, or a link."""
        return len(self._before) > 1

    def is_as_before(self, status: os.stat_result) -> bool:
        """Whether a file in it has not been touched since the command started."""
        return stamp_of(status) in self._before


def statuses_at(path: str) -> list[os.stat_result]:
    """List the status of what a path leads to, then of a link there and of a folder's files."""
    statuses = []
    with suppress(OSError, ValueError):
        own = os.lstat(path)
        statuses += [os.stat(path), own] if stat.S_ISLNK(own.st_mode) else [own]
        if stat.S_ISDIR(statuses[0].st_mode):
            statuses += [status for _, _, status in files_in(path, is_by_product)]
    return statuses


def timeout_seconds(path: str) -> float:
    """How long a file that another node wrote may take to show here."""
    return NETWORK_TIMEOUT_SECONDS if is_on_network(path) else LOCAL_TIMEOUT_SECONDS


def refresh(path: str) -> None:
    """Make an NFS client forget what it knew of a file, by listing its folder and opening it."""
    with suppress(OSError), os.scandir(os.path.dirname(path)) as entries:
        next(entries, None)
    if os.path.isfile(path):
        with suppress(OSError):
            os.close(os.open(path, os.O_RDONLY))
