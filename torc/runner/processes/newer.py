"""Lists the ids that a job's descendants may have, without listing every process.

No system call asks for the members of a session, and reading /proc costs more than a short job
does. But Linux gives out ids in order, so those of a short job's descendants lie between its own
id and the newest one.
"""

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

_SHORT_JOB_SECONDS = 1
"""In a longer time, the ids may have wrapped around."""
_LONGEST_RANGE = 500


class NewerProcesses:
    """Knows which processes may have started after a given one."""

    def __init__(self) -> None:
        self._loadavg: int | None = None
        with suppress(OSError):
            self._loadavg = os.open("/proc/loadavg", os.O_RDONLY)

    def since(self, pid: int, seconds: float) -> Sequence[int]:
        """Ids, in use or not, that include all given out since `pid` was, `seconds` ago."""
        if self._loadavg is not None and seconds < _SHORT_JOB_SECONDS:
            newest = int(os.pread(self._loadavg, 128, 0).rpartition(b" ")[2])
            if 0 <= newest - pid < _LONGEST_RANGE:
                return range(pid + 1, newest + 1)
        if sys.platform == "linux":
            return [int(name) for name in os.listdir("/proc") if name.isdigit()]
        import psutil

        return psutil.pids()

    def close(self) -> None:
        """Close the file from which the newest process id is read."""
        if self._loadavg is not None:
            os.close(self._loadavg)
