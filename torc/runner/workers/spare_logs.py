"""Spares a call that prints nothing the cost of its log files.

A worker prints to a pair of spare files. They are renamed to be an attempt's logs once it has
printed something, has crashed or has run for a while, and the worker then gets a new pair.
"""

import itertools
import os
import sys
from contextlib import suppress

from torc.runner.jobs.attempt import Attempt
from torc.runner.logs import files as log_files
from torc.runner.logs.files import LogFiles, LogPaths
from torc.runner.workers.worker import Worker

_CAN_RENAME_OPEN_FILES = sys.platform != "win32"


class SpareLogs:
    """Chooses and makes the files that one runner's workers print to."""

    def __init__(self, files: LogFiles) -> None:
        self._files = files
        self._numbers = itertools.count(1)

    def prepare(self, worker: Worker, attempt: Attempt) -> LogPaths | None:
        """Return the files that a worker must open for an attempt, or None if it has them open.

        Raises HostFault.
        """
        if not worker.calls:  # Its own complaints go there, should it fail to start.
            return attempt.logs
        if not (_CAN_RENAME_OPEN_FILES and attempt.stdio.mode == "separate"):
            return self._make(attempt.logs)
        new = None
        if worker.spare_logs is None:
            stem = f"{self._files.spare_folder}/{next(self._numbers)}"
            worker.spare_logs = new = self._make((f"{stem}.o", f"{stem}.e"))
        worker.own_logs, attempt.logs = attempt.logs, (None, None)
        return new

    def hand_over(self, worker: Worker) -> None:
        """Make a worker's spare files the logs of its attempt."""
        spares, worker.spare_logs = worker.spare_logs, None
        if spares and worker.attempt:
            worker.attempt.logs = worker.own_logs
            for spare, own in zip(spares, worker.own_logs, strict=True):
                assert spare and own
                with suppress(OSError):  # The output folder has been removed.
                    log_files.set_aside(own)
                    os.makedirs(os.path.dirname(own), exist_ok=True)
                    os.rename(spare, own)

    def check(self, worker: Worker) -> None:
        """Forget the spare files of an idle worker if somebody has removed them."""
        if worker.spare_logs and not all(
            each and os.path.exists(each) for each in worker.spare_logs
        ):
            self.discard(worker)

    def discard(self, worker: Worker) -> None:
        """Remove a worker's spare files."""
        log_files.remove(worker.spare_logs or (None, None))
        worker.spare_logs = None

    def _make(self, paths: LogPaths) -> LogPaths:
        for descriptor in self._files.open(paths, fresh=True):
            os.close(descriptor)
        return paths
