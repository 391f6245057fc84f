"""Sends notices from a process that runs or follows workflows, so that no supervisor is needed."""

import logging
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from torc.model.errors import BrokerError, NotFound
from torc.runner.background_task import BackgroundTask
from torc.services.supervision import delivery
from torc.services.supervision.delivery import Delivery
from torc.services.supervision.notices import Notices
from torc.settings.supervisor import SupervisorSettings
from torc.store import Store

log = logging.getLogger(__name__)

_TURN_SECONDS = 6 * delivery.TIMEOUT_SECONDS
_TRIES_AT_THE_END = 3
_IDLE_FACTOR = 100
"""A pause is this many times as long as a look took, so that many runners burden no broker."""


@dataclass
class _Pending:
    """A delivery that is yet to be made, by this process or another."""

    delivery: Delivery
    tries: int = 0
    due_at: float = 0


class Sender:
    """Sends the notices of one workflow, or of all, until it is closed."""

    def __init__(self, store: Store, settings: SupervisorSettings, workflow_id: int | None) -> None:
        self._store, self._settings, self._workflow_id = store, settings, workflow_id
        self._notices = Notices(store, settings)
        self._name = os.urandom(8).hex()
        self._began = store.now()
        self._seen: set[str] = set()
        self._pending: dict[str, _Pending] = {}
        self._lock = threading.Lock()
        self._task = BackgroundTask(self._step, lambda error: log.error("No notices: %s", error))
        self._task.start()

    def note_giving_up(self, runner_id: int) -> None:
        """Count stranded jobs as due now, if this runner is the workflow's last and leaves idle."""
        with self._lock, suppress(BrokerError), self._store.without_retries():
            runners = self._store.runners.active(self._workflow_id)
            if not any(each.offer.workflow_id and each.id != runner_id for each in runners):
                self._look(at_once=True)

    def stop(self) -> None:
        """Look no more."""
        self._task.end(wait_seconds=1)

    def finish(self) -> None:
        """Send what is due, with only a few tries, since the process is about to exit."""
        self.stop()
        with self._lock, suppress(BrokerError), self._store.without_retries():
            self._look()
            for tries in range(1, _TRIES_AT_THE_END + 1):
                self._pending = {id: each for id, each in self._pending.items() if self._try(each)}
                if tries < _TRIES_AT_THE_END and any(each.tries for each in self._pending.values()):
                    time.sleep(delivery.retry_delay(tries))

    def _step(self) -> float:
        with self._lock, self._store.without_retries():
            began = time.monotonic()
            self._look()
            took = time.monotonic() - began
            for id, each in list(self._pending.items()):
                if each.due_at <= time.monotonic() and not self._try(each):
                    del self._pending[id]
        return max(self._settings.interval, min(_IDLE_FACTOR * took, 60))

    def _look(self, *, at_once: bool = False) -> None:
        """Note the deliveries of the notices that have become due."""
        workflows, own = self._store.workflows, self._workflow_id
        found = workflows.all() if own is None else workflows.read([own])
        due = self._notices.due(found, self._began, at_once=at_once)
        for notice in due:
            if notice.id not in self._seen:
                for each in delivery.deliveries(notice, self._settings.webhooks):
                    self._pending.setdefault(each.id, _Pending(each))
        self._seen = {notice.id for notice in due}

    def _try(self, pending: _Pending) -> bool:
        """Make a delivery unless another process does. Returns whether it is still to be made."""
        own, store = pending.delivery, self._store
        target = delivery.webhook_id(own.webhook)
        try:
            turn = own.take(store, self._name, _TURN_SECONDS)
            if turn.sender != self._name or turn.until is None:
                return turn.until is not None
            problem, may_pass = delivery.post(
                own.webhook, self._notices.with_failures(own.notice).body
            )
            # After a failure, any other process may try: it may have a way out that this lacks.
            own.take(store, self._name, 0 if problem else None)
        except NotFound:
            return False
        if problem:
            log.warning("Webhook %s did not take the notice: %s", target, problem)
        pending.tries += 1
        pending.due_at = time.monotonic() + delivery.retry_delay(pending.tries)
        return bool(problem) and may_pass and pending.tries < own.webhook.max_tries
