"""Removes files once nobody has used them for a while."""

import os
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

_KEPT_SECONDS = 30
"""After a file's last use, since the next user may want it again."""


class UsedFiles:
    """Counts the users of files, by path. Any thread may call it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users: Counter[str] = Counter()
        self._unused_since: dict[str, float] = {}
        """Oldest first."""

    def use(self, paths: Iterable[str]) -> None:
        """Keep these files, which need not exist yet, until `release`."""
        with self._lock:
            for path in paths:
                self._users[path] += 1
                self._unused_since.pop(path, None)

    def release(self, paths: Iterable[str]) -> None:
        """End one use of each of these files. Those that were never used are passed over."""
        with self._lock:
            for path in filter(self._users.__contains__, paths):
                self._users[path] -= 1
                if not self._users[path]:
                    del self._users[path]
                    self._unused_since[path] = time.monotonic()

    def tidy(self, *, at_once: bool = False) -> None:
        """Remove the files that have had no user for a while or, `at_once`, have none now."""
        due = time.monotonic() - (0 if at_once else _KEPT_SECONDS)
        with self._lock:
            for path, since in list(self._unused_since.items()):
                if since > due:
                    break
                del self._unused_since[path]
                with suppress(OSError):
                    os.unlink(path)
