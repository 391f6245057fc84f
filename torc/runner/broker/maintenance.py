"""The broker calls that can wait a moment, kept off the loop's thread."""

import math
import time

from torc.runner.background_task import BackgroundTask
from torc.runner.host.survey import Host
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

_SOONER_SECONDS = 0.05


class Maintenance:
    def __init__(self, store: Store, session: Session, host: Host, wakeup: Wakeup) -> None:
        self.task = BackgroundTask(self._step, wakeup.crashed)
        self._store = store
        self._session = session
        self._host = host
        self._wakeup = wakeup
        self._maintain_at = math.inf
        self._honest_at = host.overstates_until
        self._wanted_note: str | None = None
        self._note: str | None = None

    def due_in(self, seconds: float) -> None:
        """When the store has deferred work to do, or a lease to look at."""
        earlier, self._maintain_at = self._maintain_at, time.monotonic() + seconds
        if self._maintain_at < earlier - _SOONER_SECONDS:
            self.task.kick()

    def note(self, fault: str | None) -> None:
        self._wanted_note = fault
        self.task.kick()

    def _step(self) -> float | None:
        if (wanted := self._wanted_note) != self._note:
            self._session.describe(note=wanted or "")
            self._note = wanted
        if time.monotonic() >= self._honest_at:
            self._session.set_seconds_left(self._host.seconds_for_jobs() or 0)
            self._honest_at = math.inf
        if time.monotonic() >= self._maintain_at:
            self._store.maintain()
            self._maintain_at = math.inf
            self._wakeup.broker_has_news()
        due = min(self._maintain_at, self._honest_at)
        return None if due == math.inf else max(due - time.monotonic(), 0)
