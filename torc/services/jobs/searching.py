"""Filters a workflow's jobs by position, so that only those that are shown need be read."""

from collections.abc import Iterable, Sequence

from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.checks import is_id
from torc.store import Store


def indexes_with(store: Store, workflow: Workflow, status: JobStatus | None) -> Sequence[int]:
    """List the positions of the jobs that have a status, or of all jobs."""
    if status is None and workflow.total_jobs == workflow.size:
        return range(workflow.size)
    return list(store.jobs.states(workflow.id).indexes([status] if status else JobStatus))


def flaky_indexes(store: Store, workflow_id: int) -> set[int]:
    """Find the positions of the jobs that completed only on a retry."""
    retried, states = store.results.retried(workflow_id), store.jobs.states(workflow_id)
    return {at for at in retried if states[at] is JobStatus.COMPLETED}


def search_jobs(
    store: Store, workflow: Workflow, text: str, labels: str | None, limit: str | None = None
) -> set[int]:
    """Find the positions of the jobs that have `text` in their name, in any case, or as their id.

    With `labels`, joined by commas, a job must have exactly that set, and with `limit` it must need
    some of that. Deleted jobs are included.
    """
    word = text.strip().casefold()
    wanted_id = int(word) if is_id(word) else None
    found = {
        index: row.profile
        for index, row in store.jobs.headings(workflow.id, range(workflow.size))
        if word in row.name.casefold() or row.id == wanted_id
    }
    if labels is None and limit is None:
        return set(found)
    fitting = {
        digest
        for digest, profile in store.jobs.profiles(workflow.id).items()
        if labels in (None, ",".join(profile.labels))
        and limit in (None, *dict(profile.shape.limits))
    }
    return {index for index, digest in found.items() if digest in fitting}


def job_ids_at(store: Store, workflow_id: int, indexes: Iterable[int]) -> list[int]:
    """List the ids of the jobs at these positions."""
    ids = store.jobs.ids(workflow_id)
    return [ids[index] for index in indexes]
