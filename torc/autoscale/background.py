"""Scales a workflow's allocations from a runner that is in one of them.

With it, a submitted workflow goes on from stage to stage while nobody watches.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from torc.autoscale.allocations import updates
from torc.autoscale.allocations.ledger import Allocation, Ledger
from torc.autoscale.allocations.tracker import Allocations
from torc.autoscale.planning.pools import Unservable
from torc.autoscale.scaler import Scaler
from torc.model.errors import NotFound, TorcError
from torc.schedulers.registry import current_allocation
from torc.store import Store

LOOK_SECONDS = 2.0

log = logging.getLogger(__name__)


class BackgroundScaler:
    """Takes the scaler's steps on a thread of its own, for as long as it is entered."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store = store
        self._id = workflow_id
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._run, name="scaler", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._over.set()

    def leave(self, reason: str | None, *, worked: bool) -> None:
        """Take a last step once the runner has left. After a signal, ask for no successor."""
        self._over.set()
        if reason == "broker_lost":
            return
        with _logging_errors(), self._store.without_retries():
            scaler = Scaler(self._store, self._id)
            scaler.allocations.refresh(may_ask=False)
            if reason == "stopped" or not (own := _own(scaler.allocations.ledger)):
                return
            self._thread.join()
            if worked:
                scaler.allocations.update(lambda old: updates.with_work_done(old, own.request.pool))
            elif reason in ("idle", "drained") and self._passed_over_jobs(scaler, own):
                now = self._store.now()
                message = (
                    f"allocation {own.id} could run none of the ready jobs; see {own.log_file}"
                )
                scaler.allocations.update(
                    lambda old: updates.with_failed_start(old, own.request.pool, message, now)
                )
            if _sees_all(own, scaler.allocations.ledger):
                scaler.step(scaler.allocations.ledger.scope)

    def fail(self, error: TorcError) -> None:
        """Record that the runner could not start, so that nobody goes on waiting for it."""
        self._over.set()
        with _logging_errors(), self._store.without_retries():
            allocations, now = Allocations(self._store, self._id), self._store.now()
            own = _own(allocations.refresh(may_ask=False))
            if own and own.id not in allocations.runners:
                allocations.update(
                    lambda old: updates.with_failed_runner(old, own, str(error), now)
                )

    def _run(self) -> None:
        scaler, seen, due_at = None, None, 0.0
        began = time.thread_time()
        # A plan for thousands of shapes must not take the runner's time.
        while not self._over.wait(max(LOOK_SECONDS, 50 * (time.thread_time() - began))):
            began = time.thread_time()
            with _logging_errors():
                scaler = scaler or Scaler(self._store, self._id)
                counts = self._store.workflows.get(self._id).counts
                if counts == seen and time.monotonic() < due_at:
                    continue
                ledger = scaler.allocations.refresh(may_ask=False)
                if ledger.site is None:
                    return
                seen, due_at = counts, time.monotonic() + ledger.site.runner.query_interval
                # One runner is enough, and the others are spared the work.
                oldest = next((one for one in ledger.live if one.state == "active"), None)
                is_own = oldest is _own(ledger) and _sees_all(oldest, ledger)
                if is_own and scaler.step(ledger.scope).is_unfinished:
                    seen = None

    def _passed_over_jobs(self, scaler: Scaler, own: Allocation) -> bool:
        """Say whether jobs that it was meant for have been ready all its life."""
        pools = scaler.planner(self._store.workflows.get(self._id)).pools
        for queue in self._store.workflows.queues(self._id):
            waited = queue.ready and (queue.ready_since or 0) < (own.started_at or 0)
            is_meant = own.request.holds(queue.shape) and not queue.labels
            if waited and is_meant and not queue.shape.limits:
                try:
                    if pools.of(queue.shape).name == own.request.pool:
                        return True
                except Unservable:
                    continue
        return False


def _own(ledger: Ledger) -> Allocation | None:
    current = current_allocation()
    return next((one for one in ledger.allocations if current and one.id == current.id), None)


def _sees_all(own: Allocation | None, ledger: Ledger) -> bool:
    """From another cluster, the submitter's own cluster cannot be named, and so not be asked."""
    return not (own and own.cluster) or all(one.cluster for one in ledger.allocations)


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except NotFound:
        log.debug("The workflow is gone")
    except TorcError as error:
        log.warning("Cannot look after the workflow's allocations: %s", error)
