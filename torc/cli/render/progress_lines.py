"""Prints the lines that say how far a workflow has come."""

import math
import time

from torc.cli.render.output import note
from torc.model.records import Workflow
from torc.model.states import JobStatus

_REPORT_SECONDS = 5


class ProgressLines:
    """Prints a line with the time of day when it has changed, but not too often."""

    def __init__(self, *, starts_at_once: bool) -> None:
        self._said = ""
        self._said_at = -math.inf if starts_at_once else time.monotonic()

    def show(self, line: str) -> bool:
        """Print the line if it is new and the last one is old enough, and say whether it was."""
        if line == self._said or time.monotonic() - self._said_at < _REPORT_SECONDS:
            return False
        self._said, self._said_at = line, time.monotonic()
        note(f"{time.strftime('%H:%M:%S')}  {line}")
        return True


def count_jobs(workflow: Workflow) -> str:
    """Say how many jobs have each status, as in `3 completed, 1 failed`."""
    notes = (
        {JobStatus.COMPLETED: f" ({workflow.flaky_jobs:,} flaky)"} if workflow.flaky_jobs else {}
    )
    counts = (
        f"{count:,} {status}{notes.get(status, '')}"
        for status, count in workflow.counts.items()
        if count
    )
    halt = f", having {workflow.halt_cause}" if workflow.is_halted else ""
    return (", ".join(counts) or "no jobs") + halt
