"""Measures how long a call to the broker takes, and derives the times of claiming ahead from it."""

from collections import deque

_REMEMBERED_CALLS = 5
_LONGEST_SECONDS = 0.5
"""A slower call is an outage, and no reason to claim further ahead."""
_LEAST_WINDOW_SECONDS = 0.02
_LEAST_SHORT_JOB_SECONDS = 0.01


class RoundTrips:
    """The typical duration of the latest calls, and the durations that follow from it."""

    def __init__(self) -> None:
        self._latest = deque([0.0] * _REMEMBERED_CALLS, _REMEMBERED_CALLS)
        self.seconds = 0.0

    def add(self, seconds: float) -> None:
        """Count a call that was answered."""
        self._latest.append(min(seconds, _LONGEST_SECONDS))
        self.seconds = sorted(self._latest)[_REMEMBERED_CALLS // 2]

    @property
    def short_job(self) -> float:
        """The seconds below which a job is worth claiming ahead."""
        return max(3 * self.seconds, _LEAST_SHORT_JOB_SECONDS)

    @property
    def window(self) -> float:
        """The seconds of work that are claimed ahead for each slot."""
        return max(2 * self.seconds, _LEAST_WINDOW_SECONDS)

    @property
    def longest_hold(self) -> float:
        """The seconds after which a job that was claimed ahead, and has not started, goes back."""
        return 2.5 * self.window
