"""Turns the times of files, which their file server gives them, into the broker's."""

import os
import time
from collections.abc import Callable
from functools import cached_property

from torc.services.reruns.links import Found, Links

_SAME_CLOCK_SECONDS = 0.05
"""A new file's time lags even the local clock, by up to a kernel tick."""


class FileClocks:
    """Measures, for each file system, how far its clock is from the broker's."""

    def __init__(self, broker_now: Callable[[], float], links: Links) -> None:
        self._broker_now, self._links = broker_now, links
        self._leads: dict[int, float] = {}

    def broker_time(self, file: Found) -> float:
        """Return the time at which a file was changed, on the broker's clock."""
        if file.device not in self._leads:
            self._leads[file.device] = self._lead_on_this_machine(os.path.dirname(file.path))
        return file.modified_at - self._leads[file.device] - self._own_lead

    @cached_property
    def _own_lead(self) -> float:
        broker_now = self._broker_now()
        return time.time() - broker_now

    def _lead_on_this_machine(self, folder: str) -> float:
        """Read off a new file. Where none can be made, the clocks are taken to agree."""
        import tempfile

        # Making a file would change a folder that is itself an input.
        name = os.path.basename(os.path.abspath(folder))
        paths = (row.value.path for row in self._links.files.rows.values())
        if any(os.path.basename(os.path.normpath(path)) in (name, ".") for path in paths):
            return 0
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
