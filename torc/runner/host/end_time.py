"""Asks the scheduler now and then whether the allocation's time limit has been raised."""

import logging
import math
import time
from collections.abc import Callable

from torc.model.units import format_duration
from torc.runner.host.survey import Host
from torc.store import Session

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 600
_LAST_QUERY_SECONDS = 2
"""How long before jobs are stopped the scheduler is asked for the last time, at the least."""


class EndTimeWatch:
    """Moves a runner's end when its allocation's end moves. Queries get closer towards the end."""

    def __init__(self, host: Host, session: Session, moved: Callable[[], None]) -> None:
        self._host = host
        self._session = session
        self._moved = moved
        self._is_first = True
        self._is_untold = False

    def step(self) -> float | None:
        """Ask once, and return the seconds until the next time."""
        host = self._host
        if not self._is_first and host.follow_end_time():
            self._is_untold = True
            left = host.seconds_for_jobs()
            log.info("The allocation now has %s", format_duration(left) if left else "no limit")
        self._is_first = False
        if self._is_untold:
            self._session.set_seconds_left(min(host.seconds_for_jobs() or math.inf, 10**9))
            self._is_untold = False
            self._moved()
        left = host.margins.signal_at - time.monotonic()
        is_over = left < 2 * _LAST_QUERY_SECONDS or left == math.inf
        return None if is_over else min(left / 2, _LONGEST_PAUSE_SECONDS)
