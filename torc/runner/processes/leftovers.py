"""Kills what ended jobs left in their sessions but outside their process groups.

`timeout`, `mpirun` and `set -m` make such groups. No call signals a whole session, and looking at
every process costs more than a short job does, so one look serves all the jobs that ended lately.
"""

import os
import signal
import time
from contextlib import suppress

_PAUSE_SECONDS = 0.5
_STALE_SECONDS = 5
"""After so long, as when the runner was frozen, a session's id may be someone else's."""


class Leftovers:
    def __init__(self) -> None:
        self.sessions: set[int] = set()
        self._since = 0.0

    def add(self, session: int) -> None:
        """Its leader has been reaped."""
        if not self.sessions:
            self._since = time.monotonic()
        self.sessions.add(session)

    def sweep(self, *, at_once: bool = False) -> None:
        waited = time.monotonic() - self._since
        if waited < _PAUSE_SECONDS and not at_once:
            return
        sessions, self.sessions = self.sessions, set()
        if not sessions or waited > _STALE_SECONDS or not os.path.isdir("/proc"):
            return
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        sessions.difference_update(pids)  # A leader that exists is a new one.
        for pid in pids:
            with suppress(OSError):
                if os.getsid(pid) in sessions:
                    os.killpg(os.getpgid(pid), signal.SIGKILL)
