"""Remembers the digests of files, so that one whose size and times are unchanged is not read again.

A file system's clock moves in ticks, and a second edit within one tick leaves a file's times as
they were. So a digest is remembered only if the file was read at least a tick after it was first
seen with those times. That is measured on this machine's clock, since a file server's may differ.
"""

import os
import stat
import time
from collections.abc import Callable
from contextlib import suppress

from torc.files.digests import LeftOut, digest_of_bytes, digest_of_file, digest_of_folder, files_in

LARGEST_READ_BYTES = 16 << 30
"""A larger file is known by its size and modification time alone."""

_FINE_TICK_SECONDS, _COARSE_TICK_SECONDS = 0.02, 2.0
_CLOCKS_AGREE_SECONDS = 3600
_READ_BYTES_PER_SECOND = 500e6
_WORTH_ASKING_BYTES = 4 << 20
_MOST_REMEMBERED = 200_000
_STAMP_BYTES = 9
_SPECIAL_FILE = digest_of_bytes(b"\0special\0")


class Fingerprints:
    """Gives the digests of files and folders, by absolute path. Any thread may call it.

    A file's fingerprint is its digest, under a key made of its path, size, times and inode.
    """

    def __init__(
        self,
        known: dict[bytes, bytes] | None = None,
        look_up: Callable[[bytes], bytes | None] = lambda key: None,
    ) -> None:
        """`look_up` finds a fingerprint that another process took. It is asked of large files."""
        self._known = known or {}
        self._look_up = look_up
        self._used: set[bytes] = set()
        self._new: dict[bytes, bytes] = {}
        self._unsettled: dict[bytes, tuple[str, float]] = {}
        """The path of each file that has no fingerprint yet, and from when it can get one."""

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
        key = stamp_of(status, path)
        self._used.add(key)
        if digest := self._known.get(key):
            return digest
        if status.st_size > LARGEST_READ_BYTES:
            # Windows keeps times in units of 100 ns.
            return digest_of_bytes(b"\0large %d %d" % (status.st_size, status.st_mtime_ns // 100))
        if status.st_size > _WORTH_ASKING_BYTES and (digest := self._look_up(key)):
            self._known[key] = digest
            return digest
        wait = self._settled_at(path, key, status) - time.monotonic()
        if 0 < wait < status.st_size / _READ_BYTES_PER_SECOND:
            time.sleep(wait)  # That is quicker than reading it a second time.
            wait = 0
        digest = digest_of_file(path)
        if wait <= 0:
            self._known[key] = self._new[key] = digest
            self._unsettled.pop(key, None)
        return digest

    def settle(self, *, wait: bool = False) -> None:
        """Read again the files that were too new to be remembered, if their tick has passed.

        With `wait`, first let it pass for those on file systems that keep fractions of a second.
        """
        if wait and self._unsettled:
            time.sleep(_FINE_TICK_SECONDS)
        now = time.monotonic()
        for key, (path, settled_at) in self._unsettled.copy().items():
            if settled_at <= now:
                with suppress(OSError):
                    if stamp_of(status := os.stat(path), path) == key:
                        self.file_digest(path, status)
                self._unsettled.pop(key, None)

    def take_new(self) -> dict[bytes, bytes]:
        """Hand over the fingerprints that were taken since the last call."""
        new = {key: self._new.pop(key) for key in list(self._new)}
        if len(self._used) > _MOST_REMEMBERED:
            self._known, self._used = {}, set()
        return new

    def unused(self) -> list[bytes]:
        """List the keys of the fingerprints that no file has had so far."""
        return list(self._known.keys() - self._used)

    def _settled_at(self, path: str, key: bytes, status: os.stat_result) -> float:
        if time.time() - max(status.st_ctime, status.st_mtime) > _CLOCKS_AGREE_SECONDS:
            return 0
        return self._unsettled.setdefault(key, (path, time.monotonic() + tick_seconds(status)))[1]


def status_of(path: str) -> os.stat_result | None:
    """Return the status of what a path leads to, or None if there is nothing. Raises OSError."""
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def stamp_of(status: os.stat_result, path: str = "") -> bytes:
    """Condense what changes when a file is written or replaced: its size, times and inode."""
    facts = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return digest_of_bytes(b"%d %d %d %d %a" % (*facts, path))[:_STAMP_BYTES]


def tick_seconds(status: os.stat_result) -> float:
    """Return the longest time for which the clock of a file's file system may stand still."""
    return _FINE_TICK_SECONDS if status.st_ctime_ns % 10**9 else _COARSE_TICK_SECONDS
