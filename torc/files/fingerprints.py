"""Remembers the digests of files, so that one whose size and times are unchanged is not read again.

A file system's clock moves in ticks, and a second edit within one tick leaves a file's times as
they were. So a digest is remembered only if the file was read at least a tick after it was first
seen with those times. That is measured on this machine's clock, since a file server's may differ.
"""

import os
import stat
import time
from contextlib import suppress
from typing import NamedTuple

from torc.files.digests import LeftOut, digest_of_bytes, digest_of_file, digest_of_folder, files_in

LARGEST_READ_BYTES = 16 << 30
"""A larger file is known by its size and modification time alone."""

_FINE_TICK_SECONDS, _COARSE_TICK_SECONDS = 0.02, 2.0
_CLOCKS_AGREE_SECONDS = 3600
_READ_BYTES_PER_SECOND = 500e6
_STAMP_BYTES = 8
_SPECIAL_FILE = digest_of_bytes(b"\0special\0")


class Fingerprint(NamedTuple):
    """The digest that a file has for as long as it has this stamp."""

    stamp: bytes
    digest: bytes


class Fingerprints:
    """Gives the digests of files and folders, by absolute path. Any thread may call it."""

    def __init__(self, known: dict[str, Fingerprint] | None = None) -> None:
        self.known = known or {}
        self._new: dict[str, Fingerprint] = {}
        self._unsettled: dict[str, tuple[bytes, float]] = {}
        """The stamp of each file that has no fingerprint yet, and from when it can get one."""

    def digest(self, path: str, left_out: LeftOut | None = None) -> bytes | None:
        """Return the digest of a file or folder, or None if there is none. Raises OSError."""
        if (status := status_of(path)) is None:
            return None
        if stat.S_ISREG(status.st_mode):
            return self.file_digest(path, status)
        if not stat.S_ISDIR(status.st_mode):
            return _SPECIAL_FILE  # Reading a pipe or a device would take what the job is to get.
        digests = []
        for name, inner, inner_status in files_in(path, left_out):
            with suppress(FileNotFoundError):
                digests.append((name, self.file_digest(inner, inner_status)))
        return digest_of_folder(digests)

    def file_digest(self, path: str, status: os.stat_result) -> bytes:
        """Return the digest of a regular file that has just had this status. Raises OSError."""
        stamp = stamp_of(status)
        if (known := self.known.get(path)) and known.stamp == stamp:
            return known.digest
        if status.st_size > LARGEST_READ_BYTES:
            # Windows keeps times in units of 100 ns.
            return digest_of_bytes(b"\0large %d %d" % (status.st_size, status.st_mtime_ns // 100))
        wait = self._settled_at(path, stamp, status) - time.monotonic()
        if 0 < wait < status.st_size / _READ_BYTES_PER_SECOND:
            time.sleep(wait)  # That is quicker than reading it a second time.
            wait = 0
        digest = digest_of_file(path)
        if wait <= 0:
            self.known[path] = self._new[path] = Fingerprint(stamp, digest)
            self._unsettled.pop(path, None)
        return digest

    def settle(self, *, wait: bool = False) -> None:
        """Read again the files that were too new to be remembered, if their tick has passed.

        With `wait`, first let it pass for those on file systems that keep fractions of a second.
        """
        if wait and self._unsettled:
            time.sleep(_FINE_TICK_SECONDS)
        now = time.monotonic()
        for path, (stamp, settled_at) in self._unsettled.copy().items():
            if settled_at <= now:
                with suppress(OSError):
                    if stamp_of(status := os.stat(path)) == stamp:
                        self.file_digest(path, status)
                self._unsettled.pop(path, None)

    def take_new(self) -> dict[str, Fingerprint]:
        """Hand over the fingerprints that were taken since the last call."""
        return {path: self._new.pop(path) for path in list(self._new)}

    def _settled_at(self, path: str, stamp: bytes, status: os.stat_result) -> float:
        if time.time() - max(status.st_ctime, status.st_mtime) > _CLOCKS_AGREE_SECONDS:
            return 0
        seen = self._unsettled.get(path)
        if seen is None or seen[0] != stamp:
            seen = self._unsettled[path] = stamp, time.monotonic() + tick_seconds(status)
        return seen[1]


def status_of(path: str) -> os.stat_result | None:
    """Return the status of what a path leads to, or None if there is nothing. Raises OSError."""
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def stamp_of(status: os.stat_result) -> bytes:
    """Condense what changes when a file is written or replaced: its size, times and inode."""
    facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return digest_of_bytes(b"%d %d %d %d" % facts)[:_STAMP_BYTES]


def tick_seconds(status: os.stat_result) -> float:
    """Return the longest time for which the clock of a file's file system may stand still."""
    return _FINE_TICK_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_TICK_SECONDS
