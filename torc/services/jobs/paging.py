"""Gives a workflow's jobs and dependencies as lists of which only the wanted page is read."""

from collections.abc import Iterator

from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.checks import Statuses, job_statuses
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.store.layout.state_codes import STATUS_OF, JobStates, StateCode
from torc.util.windowed import Windowed, of_parts

_JOBS_PER_PART = 4096


def paged_jobs(store: Store, workflow_id: int, status: Statuses = ()) -> Windowed[Job]:
    """Return a workflow's jobs, or those with a status, in the order of their ids."""
    workflow, statuses = get_workflow(store, workflow_id), job_statuses(status) or set(JobStatus)
    total = sum(workflow.counts[each] for each in statuses)
    indexes: Windowed[int] = Windowed(total, range)
    if workflow.dropped_calls or 0 < total < workflow.size:
        indexes = _indexes(store.jobs.states(workflow_id).codes, statuses)
    return indexes.mapped(lambda chosen: store.jobs.read(workflow_id, chosen))


def paged_dependencies(store: Store, workflow_id: int) -> Windowed[tuple[Job, Job]]:
    """Return each job of a workflow with each job that it waits for."""
    deleted = set(store.jobs.states(workflow_id).with_codes(StateCode.DELETED))
    upstream_of: dict[int, list[int]] = {}
    for barrier in store.jobs.dependencies(workflow_id).barriers:
        present = [index for index in barrier.upstream if index not in deleted]
        upstream_of |= dict.fromkeys(barrier.downstream, present)
    waiting = sorted(upstream_of.keys() - deleted)

    def with_jobs(pairs: list[tuple[int, int]]) -> Iterator[tuple[Job, Job]]:
        indexes = {index for pair in pairs for index in pair}
        jobs = {job.index: job for job in store.jobs.read(workflow_id, indexes)}
        return ((jobs[a], jobs[b]) for a, b in pairs if a in jobs and b in jobs)

    return of_parts(
        (len(upstream_of[index]) for index in waiting),
        lambda part: [(waiting[part], index) for index in upstream_of[waiting[part]]],
    ).mapped(with_jobs)


def _indexes(codes: str, statuses: set[JobStatus]) -> Windowed[int]:
    """Count the jobs with these statuses in each part of a workflow, without listing them."""
    wanted = "".join(code for code, status in STATUS_OF.items() if status in statuses)
    present = [code for code in wanted if code in codes]
    starts = range(0, len(codes), _JOBS_PER_PART)

    def read_part(part: int) -> list[int]:
        first = starts[part]
        own = JobStates(codes[first : first + _JOBS_PER_PART])
        return [first + index for index in own.with_codes(wanted)]

    sizes = (sum(codes.count(code, at, at + _JOBS_PER_PART) for code in present) for at in starts)
    return of_parts(sizes, read_part)
