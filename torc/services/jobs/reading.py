"""Finds and lists jobs."""

from collections.abc import Iterable, Iterator

from torc.model.errors import NotFound
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.checks import Statuses, checked_id, checked_labels, job_statuses, window
from torc.store import Store
from torc.store.layout.state_codes import JobStates


def get_job(store: Store, job_id: int) -> Job:
    """Return the job that has an id."""
    return store.jobs.get(checked_id(job_id, "job"))


def job_named(store: Store, workflow_id: int, name: str) -> Job:
    """Return the job of a workflow that has exactly this name."""
    found = store.jobs.find(workflow_id, [name])
    for job in store.jobs.read(workflow_id, found.values()):
        return job
    raise NotFound(f"workflow {workflow_id} has no job named {name!r}")


def jobs_at(store: Store, workflow_id: int, indexes: Iterable[int]) -> Iterator[Job]:
    """Yield the jobs at these positions of a workflow, less any that were deleted."""
    return store.jobs.read(workflow_id, indexes)


def list_jobs(
    store: Store,
    workflow_id: int,
    *,
    status: Statuses = (),
    labels: Iterable[str] = (),
    upstream_job_id: int | None = None,
    offset: int = 0,
    limit: int | None = None,
    reverse: bool = False,
) -> Iterator[Job]:
    """Yield a workflow's jobs in the order of their ids, read as they are needed.

    They can be narrowed to those that have a `status`, all these `labels`, or depend directly
    on one job.
    """
    states = store.jobs.states(checked_id(workflow_id, "workflow"))
    indexes = in_order(states, job_statuses(status) or set(JobStatus), reverse)
    if upstream_job_id is not None:
        upstream = get_job(store, upstream_job_id)
        dependents = store.jobs.dependencies(workflow_id).dependents(upstream.index)
        kept = set(dependents if upstream.workflow_id == workflow_id else ())
        indexes = filter(kept.__contains__, indexes)
    if wanted := set(checked_labels(labels)):
        if not any(wanted <= set(p.labels) for p in store.jobs.profiles(workflow_id).values()):
            return iter(())
        jobs = store.jobs.read(workflow_id, indexes)
        return window((j for j in jobs if wanted <= set(j.profile.labels)), offset, limit)
    return store.jobs.read(workflow_id, window(indexes, offset, limit))


def list_dependencies(store: Store, workflow_id: int) -> Iterator[tuple[Job, Job]]:
    """Yield each job of a workflow with each job that it waits for."""
    jobs = {job.index: job for job in list_jobs(store, workflow_id)}
    graph = store.jobs.dependencies(workflow_id)
    return (
        (job, jobs[index])
        for job in jobs.values()
        for index in graph.upstream(job.index)
        if index in jobs
    )


def in_order(states: JobStates, statuses: set[JobStatus], reverse: bool) -> Iterator[int]:
    """Yield the indexes of the jobs that have these statuses, first to last or in reverse."""
    if not reverse:
        return states.indexes(statuses)
    last = len(states) - 1
    return (last - index for index in JobStates(states.letters[::-1]).indexes(statuses))
