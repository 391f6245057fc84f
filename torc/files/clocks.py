"""Turns the times of files, which their file server gives them, into the broker's.

Times decide only about an attempt that left no digests.
"""

import os
import time
from collections.abc import Callable
from functools import cached_property

_SAME_CLOCK_SECONDS = 0.05
"""A new file's time lags even the local clock, by up to a kernel tick."""


class FileClocks:
    """Measures, for each file system, how far its clock is from the broker's."""

    def __init__(self, broker_now: Callable[[], float]) -> None:
        self._broker_now = broker_now
        self._leads: dict[int, float] = {}

    def lead(self, path: str, status: os.stat_result) -> float:
        """Return the seconds by which the times of a file are ahead of the broker's."""
        if status.st_dev not in self._leads:
            self._leads[status.st_dev] = _lead_on_this_machine(os.path.dirname(path))
        return self._leads[status.st_dev] + self._own_lead

    @cached_property
    def _own_lead(self) -> float:
        broker_now = self._broker_now()
        return time.time() - broker_now


def _lead_on_this_machine(folder: str) -> float:
    """Read off a new file. Where none can be made, the clocks are taken to agree."""
    import tempfile

    before = time.time()
    try:
        with tempfile.TemporaryFile(dir=folder, prefix=".torc") as probe:
            stamped = os.fstat(probe.fileno()).st_mtime
    except OSError:
        return 0
    # Some file systems keep whole seconds.
    lag = _SAME_CLOCK_SECONDS + (1 if stamped.is_integer() else 0)
    agrees = before - lag <= stamped <= time.time()
    return 0 if agrees else stamped + lag - before
