"""Pairs each job of a workflow with the attempt that decided its status."""

from collections.abc import Iterator

from torc.model.attempts import Measures
from torc.model.records import Job
from torc.model.states import FAILURES, JobStatus
from torc.store import Store
from torc.util.batches import batches

_DECIDED = {JobStatus.COMPLETED, *FAILURES}
_JOBS_PER_STEP = 2048


def verdicts(store: Store, workflow_id: int) -> Iterator[tuple[Job, Measures | None]]:
    """Yield each job, with the measures of its last attempt if it has passed or failed."""
    for jobs in batches(store.jobs.read(workflow_id), _JOBS_PER_STEP):
        last = store.results.last(workflow_id, [j.index for j in jobs if j.status in _DECIDED])
        for job in jobs:
            yield job, last[job.index].measures if job.index in last else None
