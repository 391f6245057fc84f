"""Makes the broker calls that can wait a moment, so that the loop does not have to."""

import math
import time

from torc.runner.background_task import BackgroundTask
from torc.runner.host.survey import Host
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

_SOONER_SECONDS = 0.05


class Maintenance:
    """Does the store's deferred work, and keeps the runner's note and time left up to date."""

    def __init__(self, store: Store, session: Session, host: Host, wakeup: Wakeup) -> None:
        self.task = BackgroundTask(self._step, wakeup.crashed)
        self._store = store
        self._session = session
        self._host = host
        self._wakeup = wakeup
        self._maintain_at = math.inf
        self._correct_time_at = host.overstates_until
        self._wanted_note: str | None = None
        self._note: str | None = None

    def due_in(self, seconds: float) -> None:
        """Set when the store next has deferred work to do, or a lease to look at."""
        earlier, self._maintain_at = self._maintain_at, time.monotonic() + seconds
        if self._maintain_at < earlier - _SOONER_SECONDS:
            self.task.run_soon()

    def set_note(self, fault: str | None) -> None:
        """Tell the broker why the runner is not claiming, or that it is again."""
        self._wanted_note = fault
        self.task.run_soon()

    def _step(self) -> float | None:
        if (wanted := self._wanted_note) != self._note:
            self._session.describe(note=wanted or "")
            self._note = wanted
        if time.monotonic() >= self._correct_time_at:
            self._session.set_seconds_left(self._host.seconds_for_jobs() or 0)
            self._correct_time_at = math.inf
        if time.monotonic() >= self._maintain_at:
            self._store.maintain()
            self._maintain_at = math.inf
            self._wakeup.request_poll()
        due = min(self._maintain_at, self._correct_time_at)
        return None if due == math.inf else max(due - time.monotonic(), 0)
