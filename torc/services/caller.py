"""Describes who calls a service, and from where."""

import os
from typing import NamedTuple


class CallingAttempt(NamedTuple):
    """The running attempt of a job from which a call comes."""

    job_id: int
    run_id: int
    attempt_id: int
    counter_file: str = ""
    """Counts the attempt's changes, so that a broker that forgets one runs the job again."""


class Caller(NamedTuple):
    """What a service may not read from its own process, since a server calls it for many users."""

    user: str
    folder: str
    """The absolute path at which the caller's relative paths start."""
    attempt: CallingAttempt | None = None

    def path(self, path: str | os.PathLike[str]) -> str:
        """Return the absolute form of a path that the caller gave."""
        return os.path.join(self.folder, path)
