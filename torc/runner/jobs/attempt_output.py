"""Finishes the logs of an attempt that has ended, and deals with logs that fill their disk."""

import math
import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress

from torc.model.attempts import Outcome
from torc.runner.jobs.attempt import Attempt
from torc.runner.logs import files as log_files
from torc.runner.logs.files import LogFiles, LogSizes
from torc.runner.processes.interface import DiskFull, HostFault

_LARGE_BYTES = 64 * 1024
"""Only a larger output is suspected of filling a disk."""
_NEARLY_FULL_BYTES = 1 << 20
_RECENTLY_FULL_SECONDS = 2


class AttemptOutput:
    """Looks after the logs of one runner's attempts."""

    def __init__(self, files: LogFiles) -> None:
        self._files = files
        self._freed_at = -math.inf

    def collect(self, attempt: Attempt) -> tuple[LogSizes, DiskFull | None]:
        """Tidy the logs, and return their sizes. If they filled their disk, cut them and say so."""
        if attempt.claim.profile.has_patterns:
            attempt.logs = self._files.drop_unwanted(attempt.logs, attempt.stdio.mode)
        if attempt.stdio.mode == "packed":
            self._files.restore(attempt.logs)
            sizes = log_files.sizes_of(attempt.logs)
        else:
            sizes = log_files.remove_empty(attempt.logs)
        fault = _disk_full(attempt) if sum(sizes) > _LARGE_BYTES else None
        if fault:
            self._cut(attempt)
        return sizes, fault

    def put_away(self, attempt: Attempt, outcome: Outcome) -> str | None:
        """Delete or pack the logs as the job asks, and return their place in a pack.

        Raises HostFault. After DiskFull the logs have been cut, so that another try may succeed.
        """
        if attempt.stdio.delete_on_success and outcome is Outcome.COMPLETED:
            log_files.remove(attempt.logs)
        elif attempt.stdio.mode == "packed":
            try:
                return self._files.pack(attempt.logs)
            except DiskFull:
                self._cut(attempt)
                raise
        return None

    def disk_filler(self, running: Iterable[Attempt]) -> Attempt | None:
        """The running attempt with the largest logs, if they are large and their disk is full."""
        if not any(map(_is_nearly_full, (self._files.root, self._files.spool))):
            return None
        sizes = {attempt: log_files.total_size(attempt.logs) for attempt in running}
        largest = max(sizes, key=sizes.__getitem__, default=None)
        return (
            largest if largest and sizes[largest] > _LARGE_BYTES and _disk_full(largest) else None
        )

    def met_a_full_disk(self, attempt: Attempt) -> bool:
        """Whether it ended around the moment when another attempt's logs were cut to make room."""
        return attempt.started < self._freed_at > attempt.ended - _RECENTLY_FULL_SECONDS

    def _cut(self, attempt: Attempt) -> None:
        if log_files.cut_out_middle(attempt.logs):
            self._freed_at = time.monotonic()


def _disk_full(attempt: Attempt) -> DiskFull | None:
    try:
        log_files.check_room(os.path.dirname(attempt.logs[0] or attempt.logs[1] or ""))
    except HostFault as fault:
        return fault if isinstance(fault, DiskFull) else None
    return None


def _is_nearly_full(folder: str) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _NEARLY_FULL_BYTES
    return False
