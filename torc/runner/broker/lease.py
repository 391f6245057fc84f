"""Keeps the runner's lease, and knows for how long it has lapsed."""

import logging
import math
import time
from collections import deque
from typing import NamedTuple

from torc.model.errors import BrokerError
from torc.runner.background_task import BackgroundTask
from torc.runner.local_state import LocalState
from torc.runner.wakeup import Wakeup
from torc.store import Session

log = logging.getLogger(__name__)

_LONGEST_PERIOD_SECONDS = 20
_LONGEST_MARGIN_SECONDS = 15
_WATCHDOG_CHECK_SECONDS = 2


class Term(NamedTuple):
    """The present period of the lease, on the monotonic clock."""

    deadline: float
    """When the watchdog suspends the jobs, shortly before the broker may give them away."""
    suspended_before: float
    """The length of all earlier lapses."""

    def suspended_until(self, now: float) -> float:
        """Return the seconds for which the lease has lapsed in all, up to `now`."""
        return self.suspended_before + max(now - self.deadline, 0)


class Lease:
    """Renews the lease on a thread of its own, so that a loop held up by a disk loses nothing."""

    def __init__(
        self,
        session: Session,
        joined_at: float,
        local: LocalState,
        wakeup: Wakeup,
    ) -> None:
        length = session.offer.lease_seconds or math.inf
        self._period = min(length / 4, _LONGEST_PERIOD_SECONDS)
        margin = min(length / 4, _LONGEST_MARGIN_SECONDS)
        self._safe_seconds = length - margin
        self.brief_lapse = margin / 2
        """The longest lapse, in seconds, after which the broker cannot have given a job away."""
        self._session = session
        self._local = local
        self._wakeup = wakeup
        self._renew_at = joined_at + self._period
        self.term = Term(joined_at + self._safe_seconds, 0)
        self.error: BrokerError | None = None
        """Why the last call to the broker failed. While it is set, only this thread calls."""
        self.tokens_to_stop: deque[str] = deque()
        """Tokens that the broker wants stopped, for the loop."""
        self.task = BackgroundTask(self._step, wakeup.crashed)
        local.process_table.set_deadline(self.term.deadline)
        local.watchdog.wake()

    def note_failure(self, error: BrokerError) -> None:
        """Keep trying the broker on the lease's thread, because a call has failed."""
        self.error = error
        self.task.run_soon()

    def _step(self) -> float:
        self._local.watchdog.keep_alive()
        asked_at = time.monotonic()
        if asked_at < self._renew_at and self.error is None:
            return min(self._renew_at - asked_at, _WATCHDOG_CHECK_SECONDS)
        try:
            stops = self._session.renew()
        except BrokerError as error:
            self.error = error
            self._wakeup.wake()
            raise
        self.tokens_to_stop.extend(stops)
        lapsed = time.monotonic() >= self.term.deadline
        if lapsed and stops:
            self._kill(stops)
        self.term = Term(asked_at + self._safe_seconds, self.term.suspended_until(time.monotonic()))
        self._local.process_table.set_deadline(self.term.deadline)
        self._renew_at = asked_at + self._period
        if lapsed:
            log.info("The lease had lapsed; resuming the jobs that are still this runner's")
            self._local.watchdog.wake()
        if lapsed or stops or self.error is not None:
            self.error = None
            self._wakeup.request_poll()
        return 0

    def _kill(self, tokens: list[str]) -> None:
        """Kill attempts that may be running elsewhere by now, before anything resumes."""
        from torc.runner.processes import trees

        attempts = filter(None, map(self._local.attempts.get, tokens))
        trees.kill({attempt.claim.token: attempt.pid for attempt in attempts}, trees.ProcessScan())
