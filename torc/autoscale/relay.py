"""What a runner in an allocation does for its workflow's other allocations.

With it, a submitted workflow goes on from stage to stage while nobody watches.
"""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from torc.autoscale.allocations import evidence
from torc.autoscale.allocations.ledger import Allocation
from torc.autoscale.planning.pools import Unservable
from torc.autoscale.scaler import Scaler
from torc.model.errors import NotFound, TorcError
from torc.schedulers.inside import own_id
from torc.store import Store

LOOK_SECONDS = 2.0

log = logging.getLogger(__name__)


class Relay:
    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store = store
        self._id = workflow_id
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._tend, name="relay", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._over.set()

    def leave(self, reason: str | None, *, worked: bool) -> None:
        """Call this once the runner has left. After a signal, nothing is asked for in its place."""
        self.stop()
        if reason == "broker_lost":
            return
        with _sparing_the_runner(), self._store.without_retries():
            scaler = Scaler(self._store, self._id)
            scaler.allocations.refresh(may_ask=False)
            if reason == "stopped" or not (own := _own(scaler)):
                return
            self._thread.join()
            if worked:
                scaler.allocations.update(
                    lambda old: evidence.with_work_done(old, own.request.pool)
                )
            elif reason == "idle" and self._passed_over_jobs(scaler, own):
                message = (
                    f"allocation {own.id} could run none of the ready jobs; see {own.log_file}"
                )
                scaler.allocations.update(
                    lambda old: evidence.with_dud(old, own.request.pool, message)
                )
            scaler.step(scaler.allocations.ledger.scope)

    def _tend(self) -> None:
        scaler, seen, due_at = None, None, 0.0
        began = time.thread_time()
        # A plan for thousands of shapes must not take the runner's time.
        while not self._over.wait(max(LOOK_SECONDS, 50 * (time.thread_time() - began))):
            began = time.thread_time()
            with _sparing_the_runner():
                scaler = scaler or Scaler(self._store, self._id)
                counts = self._store.workflows.get(self._id).counts
                if counts == seen and time.monotonic() < due_at:
                    continue
                ledger = scaler.allocations.refresh(may_ask=False)
                if ledger.site is None:
                    return
                seen, due_at = counts, time.monotonic() + ledger.site.runner.query_interval
                # One runner is enough, and the others are spared the work.
                eldest = next((one for one in ledger.live if one.state == "active"), None)
                if eldest is _own(scaler) and scaler.step(ledger.scope).is_unfinished:
                    seen = None

    def _passed_over_jobs(self, scaler: Scaler, own: Allocation) -> bool:
        """Whether jobs that it was meant for have been ready all its life."""
        pools = scaler.planner(self._store.workflows.get(self._id)).pools
        for queue in self._store.workflows.queues(self._id):
            waited = queue.ready and (queue.ready_since or 0) < (own.started_at or 0)
            if waited and not queue.labels and not queue.shape.limits:
                try:
                    if pools.of(queue.shape).name == own.request.pool:
                        return True
                except Unservable:
                    continue
        return False


@contextmanager
def relay(store: Store, workflow_id: int) -> Iterator[Relay]:
    tender = Relay(store, workflow_id)
    tender.start()
    try:
        yield tender
    finally:
        tender.stop()


def _own(scaler: Scaler) -> Allocation | None:
    id = own_id()
    return next((one for one in scaler.allocations.ledger.allocations if id and one.id == id), None)


@contextmanager
def _sparing_the_runner() -> Iterator[None]:
    try:
        yield
    except NotFound:
        log.debug("The workflow is gone")
    except TorcError as error:
        log.warning("Cannot look after the workflow's allocations: %s", error)
