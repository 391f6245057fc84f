"""Lets a program that is not a runner claim jobs and report how they ended."""

import threading
from contextlib import suppress

from msgspec.structs import replace

from torc.model.attempts import Claim, Measures, Offer, Outcome, Report
from torc.model.errors import BrokerError, Conflict, NotFound
from torc.model.resources import Capacity
from torc.model.states import JobStatus
from torc.store import Store

_LEASE_SECONDS = 300


class ClaimedJobs:
    """The jobs of one claim, under a lease of their own that frees them if the program dies."""

    def __init__(self, store: Store, offer: Offer, seconds_left: float | None) -> None:
        self._store = store
        self._session = store.runners.join(
            replace(offer, lease_seconds=_LEASE_SECONDS), seconds_left
        )
        self.claims: dict[int, Claim] = {c.job_id: c for c in self._session.exchange().claims}
        """Those that have not been reported, by job id."""
        self._is_done = threading.Event()
        threading.Thread(target=self._renew, daemon=True).start()
        self._leave_if_idle()

    def report(self, job_id: int, outcome: Outcome, measures: Measures) -> None:
        """End a job's attempt. Raises Conflict if the job has meanwhile been taken away."""
        report = Report(self.claims[job_id], outcome, measures)
        turn = self._session.exchange([report], claim=False)
        del self.claims[job_id]
        self._leave_if_idle()
        if turn.refused:
            raise Conflict(f"job {job_id} is no longer this caller's")
        self._store.maintain()

    def _leave_if_idle(self) -> None:
        if not self.claims:
            self._is_done.set()
            self._session.leave()

    def _renew(self) -> None:
        while not self._is_done.wait(_LEASE_SECONDS / 10):
            with suppress(BrokerError):
                self._session.renew()


def claim_next_job(store: Store, workflow_id: int) -> ClaimedJobs:
    """Claim a workflow's next ready job, whatever labels and resources it needs."""
    ready = [queue for queue in store.workflows.queues(workflow_id) if queue.ready]
    for queue in sorted(ready, key=lambda queue: -(queue.top_priority or 0)):
        shape = queue.shape
        capacity = Capacity(None, None, shape.num_gpus, shape.num_nodes, max_parallel_jobs=1)
        offer = Offer(capacity, queue.labels, workflow_id, None, placement=shape.placement)
        if (claimed := ClaimedJobs(store, offer, None)).claims:
            return claimed
    raise NotFound(f"no job of workflow {workflow_id} is ready to run")


def has_ready_jobs(store: Store, workflow_id: int) -> bool:
    """Tell whether a claim could get anything, once due retries and lost jobs are ready again."""
    store.maintain()
    return bool(store.workflows.get(workflow_id).counts[JobStatus.READY])
