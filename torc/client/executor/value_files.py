"""Keeps the files of large arguments for as long as calls need them."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from torc.runner.workers.values import Pieces

_KEPT_SECONDS = 30
"""After its last call, since the next may want it again."""


class ValueFiles:
    """The large values of one executor. Files are named by their paths from `folder`."""

    def __init__(self, folder: str, values: str) -> None:
        """`folder` is the workflow's, and `values` the executor's own place in it."""
        self.folder = folder
        self.values = values
        self._lock = threading.Lock()
        self._users: Counter[str] = Counter()
        self._unused_since: dict[str, float] = {}

    def add(self, pickle: Pieces) -> str:
        """Save a pickle unless the same is there already, and return its file. Release it later."""
        from torc.files.digests import Hasher

        hasher = Hasher()
        for piece in pickle.pieces:
            hasher.update(piece)
        file = f"{self.values}/{hasher.digest().hex()}"
        with self._lock:
            self._users[file] += 1
            self._unused_since.pop(file, None)
        try:
            if not os.path.exists(path := os.path.join(self.folder, file)):
                pickle.save(path)
        except BaseException:
            self.release([file])
            raise
        return file

    def release(self, files: Iterable[str]) -> None:
        """Say that a call no longer needs these files."""
        with self._lock:
            for file in filter(self._users.__contains__, files):
                self._users[file] -= 1
                if not self._users[file]:
                    del self._users[file]
                    self._unused_since[file] = time.monotonic()

    def tidy(self, *, at_once: bool = False) -> None:
        """Remove the files that no call has needed for a while."""
        due = time.monotonic() - (0 if at_once else _KEPT_SECONDS)
        with self._lock:
            for file in [each for each, since in self._unused_since.items() if since <= due]:
                del self._unused_since[file]
                self.remove(file)
        if at_once:
            with suppress(OSError):
                os.rmdir(os.path.join(self.folder, self.values))

    def remove(self, file: str) -> None:
        """Remove a file, if it is one of this executor's."""
        if os.path.dirname(file) == self.values:
            with suppress(OSError):
                os.unlink(os.path.join(self.folder, file))
