"""Finds and lists jobs."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from torc.model.errors import InvalidInput, NotFound
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.checks import Statuses, checked_id, checked_labels, job_statuses, several, window
from torc.services.jobs.searching import flaky_indexes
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


def indexes_named(store: Store, workflow_id: int, pattern: str) -> list[int]:
    """List the positions of the job with this very name, or else of those that the glob fits."""
    if found := store.jobs.find(workflow_id, [pattern]):
        return list(found.values())
    if not re.search(r"[*?[]", pattern):
        return []
    fits = re.compile(fnmatch.translate(pattern)).match
    present = list(store.jobs.states(workflow_id).indexes())
    return [index for index, job in store.jobs.headings(workflow_id, present) if fits(job.name)]


def jobs_by_workflow(store: Store, job_ids: int | Iterable[int]) -> dict[int, list[Job]]:
    """Read jobs by id, and group them by the ids of their workflows."""
    ids = several(job_ids) if isinstance(job_ids, Iterable) else [job_ids]
    wanted = sorted({checked_id(each, "job") for each in ids})
    found: dict[int, list[Job]] = {}
    at = 0
    while at < len(wanted):
        first = store.jobs.get(wanted[at])
        # Ids are mostly consecutive, so each is first looked for right after the one before.
        guesses = (first.index + job_id - first.id for job_id in wanted[at + 1 : at + 2048])
        own = found.setdefault(first.workflow_id, [])
        for job in chain([first], store.jobs.read(first.workflow_id, guesses)):
            if job.id != wanted[at]:
                break
            own.append(job)
            at += 1
    return found


def jobs_in(store: Store, workflow_id: int, job_ids: int | Iterable[int]) -> list[Job]:
    """Read jobs by id, and refuse one that belongs to another workflow."""
    found = jobs_by_workflow(store, job_ids)
    for other in found.keys() - {workflow_id}:
        raise InvalidInput(f"job {found[other][0].id} is in workflow {other}")
    return found.get(workflow_id, [])


def running_jobs(store: Store, workflow_id: int) -> list[tuple[Job, str | None, float]]:
    """List a workflow's running jobs, each with its host's name and its seconds so far."""
    jobs = store.jobs.running(store.workflows.get(workflow_id).id)
    runners = store.runners.read(list({job.runner_id or 0 for job in jobs}))
    hosts, now = {runner.id: runner.offer.hostname for runner in runners}, store.now()
    return [(job, hosts.get(job.runner_id or 0), now - (job.started_at or now)) for job in jobs]


def all_job_ids(store: Store, workflow_id: int) -> list[int]:
    """List the ids of a workflow's jobs, without reading them."""
    indexes = store.jobs.states(workflow_id).indexes()
    return list(map(store.jobs.ids(workflow_id).__getitem__, indexes))


def jobs_at(store: Store, workflow_id: int, indexes: Iterable[int]) -> Iterator[Job]:
    """Yield the jobs at these positions of a workflow, less any that were deleted."""
    return store.jobs.read(workflow_id, indexes)


def list_jobs(
    store: Store,
    workflow_id: int,
    *,
    status: Statuses = (),
    labels: Iterable[str] = (),
    name: str | Iterable[str] = (),
    upstream_job_id: int | Iterable[int] | None = None,
    flaky: bool = False,
    offset: int = 0,
    limit: int | None = None,
    reverse: bool = False,
) -> Iterator[Job]:
    """Yield a workflow's jobs in the order of their ids, read as they are needed.

    They can be narrowed to those that have a `status`, all these `labels`, a `name` (which may be
    a glob), or depend directly on a job. Several statuses, names or jobs mean any of them.
    `flaky` keeps those that passed only on a retry.
    """
    states = store.jobs.states(checked_id(workflow_id, "workflow"))
    indexes = in_order(states, job_statuses(status) or set(JobStatus), reverse)
    if patterns := several(name):
        named = {index for each in patterns for index in indexes_named(store, workflow_id, each)}
        indexes = filter(named.__contains__, indexes)
    if flaky:
        indexes = filter(flaky_indexes(store, workflow_id).__contains__, indexes)
    if upstream_job_id is not None:
        graph = store.jobs.dependencies(workflow_id)
        upstream = jobs_by_workflow(store, upstream_job_id).get(workflow_id, ())
        kept = {index for job in upstream for index in graph.dependents(job.index)}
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
    return (last - index for index in JobStates(states.codes[::-1]).indexes(statuses))
