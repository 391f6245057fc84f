"""Keeps the content that a machine has received, so that it is sent there only once."""

import os
import shutil
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from filelock import FileLock, Timeout

from torc.files.digests import digest_of_file
from torc.files.transfer.contents import PIECE_BYTES, Check, Content, Source, path_in, receive
from torc.util.batches import batches
from torc.util.replacing import replacement

_BLOCK_BYTES = 4096
_LARGE_BYTES = 16 << 20
_SMALL_FILES_AT_ONCE = 512
_LOCK_SECONDS = 600
"""After this, another runner's download is taken to hang."""
_TRIM_TO = 0.9


class Cache:
    """A folder of contents by digest, which all the runners of a machine may share.

    Jobs get copies, which are checked, so that nothing they do can spoil it for others.
    """

    def __init__(self, folder: str, limit_bytes: int) -> None:
        self._contents = os.path.join(folder, "contents")
        self._locks = os.path.join(folder, "locks")
        self._limit = limit_bytes
        self._room = 0
        """How many bytes this process may add before it has to measure the folder again."""

    def fetch(self, source: Source, contents: Sequence[Content], folder: str, check: Check) -> None:
        """Do what `receive` does, but read from the source only what the cache lacks."""
        for lock_name, group in _groups(contents):
            if lacking := [each for each in group if not self._copy_out(each, folder)]:
                with ExitStack() as held:
                    held.enter_context(self._locked(lock_name, check))
                    lacking = [each for each in lacking if not self._copy_out(each, folder)]
                    receive(source, lacking, folder, check)
                    for content in lacking:
                        file = open(path_in(folder, content), "rb")  # noqa: SIM115
                        if content.size < _LARGE_BYTES or sys.platform == "win32":
                            self._add(content, file)
                        else:
                            self._add_meanwhile(content, file, held.pop_all())

    def make_room_beside(self, folder: str) -> None:
        """Empty the cache if it lies on the disk of a folder, which is full."""
        with suppress(OSError):
            if os.stat(folder).st_dev == os.stat(self._contents).st_dev:
                self._trim(0)

    def _copy_out(self, content: Content, folder: str) -> bool:
        cached, target = path_in(self._contents, content), path_in(folder, content)
        if not os.access(cached, os.R_OK):
            return False
        with suppress(FileNotFoundError):
            shutil.copyfile(cached, target)
            if digest_of_file(target) == content.digest:
                os.utime(cached)
                return True
            os.unlink(target)
            os.unlink(cached)
        return False

    def _add_meanwhile(self, content: Content, file: BinaryIO, lock: ExitStack) -> None:
        """Let the job start during the copy. If it changes the file, that copy fails its check."""

        def add() -> None:
            with lock:
                self._add(content, file)

        threading.Thread(target=add, name="cache", daemon=True).start()

    def _add(self, content: Content, file: BinaryIO) -> None:
        """Keep a copy if it fits, and close the file. A cache that is broken only costs time."""
        size = _on_disk(content.size)
        with file, suppress(OSError):
            if size > self._limit:
                return
            if size > self._room:
                os.makedirs(self._contents, 0o700, exist_ok=True)
                free = self._limit - self._trim(min(self._limit - size, self._limit * _TRIM_TO))
                # It takes at most half of a disk's free space, and other runners add to it too.
                spare = shutil.disk_usage(self._contents).free // 2
                self._room = min(free, spare, max(size, self._limit // 20))
            if size <= self._room:
                self._room -= size
                with replacement(path_in(self._contents, content), durable=False) as copy:
                    shutil.copyfileobj(file, copy, PIECE_BYTES)

    def _trim(self, most_bytes: float) -> int:
        """Remove the least recently used contents, and return the size of those that are left."""
        files = []
        for entry in list(os.scandir(self._contents)):
            with suppress(OSError):
                files.append((entry.stat().st_mtime_ns, _on_disk(entry.stat().st_size), entry.path))
        total = sum(size for _, size, _ in files)
        for _, size, path in sorted(files):
            if total <= most_bytes:
                break
            with suppress(OSError):
                os.unlink(path)
                total -= size
        return total

    @contextmanager
    def _locked(self, name: str, check: Check) -> Iterator[None]:
        """Keep others from fetching the same content meanwhile, if the file system can lock."""
        lock = FileLock(os.path.join(self._locks, name), thread_local=False)
        deadline = time.monotonic() + _LOCK_SECONDS
        with suppress(OSError, NotImplementedError):
            while self._limit and not lock.is_locked and time.monotonic() < deadline:
                check()
                with suppress(Timeout):
                    lock.acquire(timeout=0.5, poll_interval=0.005)
        try:
            yield
        finally:
            lock.release()


def _groups(contents: Sequence[Content]) -> Iterator[tuple[str, Sequence[Content]]]:
    """Yield each large content alone and the small ones in batches, with the name of a lock."""
    small = [content for content in contents if content.size < PIECE_BYTES]
    for batch in batches(small, _SMALL_FILES_AT_ONCE):
        yield "small", batch
    for content in contents:
        if content.size >= PIECE_BYTES:
            yield content.digest[:1].hex(), [content]


def _on_disk(size: int) -> int:
    return max(-(-size // _BLOCK_BYTES), 1) * _BLOCK_BYTES
