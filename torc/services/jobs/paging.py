"""Gives a workflow's jobs and dependencies as lists of which only the wanted page is read."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.checks import Statuses, job_statuses
from torc.services.jobs.reading import list_jobs
from torc.services.jobs.records import JobRecords, origin_of
from torc.services.views import dependency_record
from torc.services.workflows.lifecycle import get_workflow
from torc.services.workflows.list_cache import ListCache
from torc.services.workflows.tables import Files
from torc.store import Store
from torc.store.layout.state_codes import STATUS_OF, JobStates, StateCode
from torc.util.windowed import Windowed, by_value, of_numbers, of_parts

_JOBS_PER_PART = 4096
_DEFINED = ("name", "command", "priority")
"""The fields whose order outlasts the progress of a workflow."""


class JobFilter(NamedTuple):
    """What the definition of a job must have. `name` and `command` match any part, in any case."""

    name: str | None = None
    command: str | None = None
    label: str | None = None
    upstream_job_id: int | None = None
    input_file_id: int | None = None

    def jobs(self, store: Store, workflow_id: int) -> Iterator[Job]:
        """Yield a workflow's jobs that pass."""
        labels = [self.label] if self.label else []
        jobs = list_jobs(store, workflow_id, labels=labels, upstream_job_id=self.upstream_job_id)
        if self.input_file_id is not None:
            file = Files(store).get_in(workflow_id, self.input_file_id).position
            jobs = (job for job in jobs if file in job.details.input_files)
        if name := (self.name or "").casefold():
            jobs = (job for job in jobs if name in job.name.casefold())
        if command := (self.command or "").casefold():
            jobs = (job for job in jobs if command in job.command.casefold())
        return jobs


def paged_jobs(
    store: Store,
    cache: ListCache,
    workflow_id: int,
    wanted: JobFilter,
    *,
    status: Statuses = (),
    runner_id: int | None = None,
    has_origin: bool | None = None,
    sort_by: str | None = None,
) -> Windowed[Job]:
    """Return the jobs that pass the filters, by id or by a field of their records."""
    statuses = frozenset(job_statuses(status))
    by_definition = sort_by if sort_by in _DEFINED else None
    by_progress = None if by_definition else sort_by
    is_defined = wanted != JobFilter() or by_definition

    def scan_definitions() -> Windowed[int]:
        jobs = wanted.jobs(store, workflow_id)
        if by_definition:
            return _kept(by_value(map(attrgetter("index", by_definition), jobs)))
        return _kept(job.index for job in jobs)

    def defined() -> Windowed[int]:
        query = "jobs", wanted, by_definition
        return cache.get(store, workflow_id, query, scan_definitions, follows_progress=False)

    def with_origin(indexes: Iterable[int] | None) -> Iterator[int]:
        jobs = store.jobs.read(workflow_id, indexes)
        return (job.index for job in jobs if bool(origin_of(job)) == has_origin)

    def scan_progress() -> Windowed[int]:
        indexes: Iterable[int]
        if is_defined:
            found = defined()
            states = store.jobs.states(workflow_id)
            codes, allowed = states.codes, _codes_of(statuses)
            indexes = (at for at in found.read(0, found.total) if codes[at] in allowed)
        else:
            states = store.jobs.states(workflow_id)
            if runner_id is None and has_origin is None and not by_progress:
                return _indexes(states.codes, _codes_of(statuses))
            indexes = states.with_codes(_codes_of(statuses))
        if runner_id is not None:
            own = {j.index for j in store.jobs.running(workflow_id) if j.runner_id == runner_id}
            indexes = filter(own.__contains__, indexes)
        if has_origin is not None:
            indexes = with_origin(indexes)
        if by_progress == "status":
            indexes = by_value((at, states[at]) for at in indexes)
        elif by_progress:
            records, jobs = JobRecords(store, workflow_id), store.jobs.read(workflow_id, indexes)
            record_of = records.related if by_progress.endswith("_ids") else records.plain
            indexes = by_value((job.index, record_of(job).get(by_progress)) for job in jobs)
        return _kept(indexes)

    follows_progress = statuses or by_progress or (runner_id, has_origin) != (None, None)
    if is_defined and not follows_progress:
        chosen = defined()
    elif has_origin is not None and not (is_defined or statuses or sort_by) and runner_id is None:
        keys = cache.by_job(
            store, workflow_id, ("origin", has_origin), lambda among: zip(with_origin(among)), 1
        )
        chosen = keys.mapped(lambda own: (index for (index,) in own))
    elif not follows_progress and (size := _size_if_whole(store, workflow_id)) is not None:
        chosen = Windowed(size, range)
    else:
        query = "jobs", wanted, statuses, runner_id, has_origin, sort_by
        chosen = cache.get(store, workflow_id, query, scan_progress, follows_progress=True)
    return chosen.mapped(lambda indexes: store.jobs.read(workflow_id, indexes))


def paged_dependencies(
    store: Store, cache: ListCache, workflow_id: int, sort_by: str | None = None
) -> Windowed[tuple[Job, Job]]:
    """Return each job with each job that it waits for, by id or by a field of their record."""

    def with_jobs(pairs: Sequence[tuple[int, ...]]) -> Iterator[tuple[Job, Job]]:
        indexes = {index for pair in pairs for index in pair}
        jobs = {job.index: job for job in store.jobs.read(workflow_id, indexes)}
        return ((jobs[a], jobs[b]) for a, b in pairs if a in jobs and b in jobs)

    def scan() -> Windowed[tuple[int, ...]]:
        pairs = _dependencies(store, workflow_id)
        if not sort_by:
            return pairs
        found = with_jobs(list(pairs.read(0, pairs.total)))
        valued = (((a.index, b.index), dependency_record(a, b)[sort_by]) for a, b in found)
        return of_numbers(by_value(valued), 2)

    query = "dependencies", sort_by
    return cache.get(store, workflow_id, query, scan, follows_progress=False).mapped(with_jobs)


def _dependencies(store: Store, workflow_id: int) -> Windowed[tuple[int, ...]]:
    """List the pairs of indexes, keeping N + M numbers for N jobs that wait for the same M."""
    deleted = set(store.jobs.states(workflow_id).with_codes(StateCode.DELETED))
    upstream = array("i")
    spans: dict[int, tuple[int, int]] = {}
    for barrier in store.jobs.dependencies(workflow_id).barriers:
        first = len(upstream)
        upstream.extend(index for index in barrier.upstream if index not in deleted)
        spans |= dict.fromkeys(barrier.downstream, (first, len(upstream)))
    waiting = of_numbers(((at, *spans[at]) for at in sorted(spans.keys() - deleted)), 3)

    def read_part(part: int) -> list[tuple[int, ...]]:
        [(index, first, stop)] = waiting.read(part, part + 1)
        return [(index, each) for each in upstream[first:stop]]

    return of_parts((stop - first for _, first, stop in waiting.read(0, waiting.total)), read_part)


def _size_if_whole(store: Store, workflow_id: int) -> int | None:
    """Count a workflow's jobs, unless any was deleted."""
    workflow = get_workflow(store, workflow_id)
    return workflow.size if workflow.total_jobs - workflow.dropped_calls == workflow.size else None


def _kept(indexes: Iterable[int]) -> Windowed[int]:
    packed = array("i", indexes)
    return Windowed(len(packed), lambda first, stop: packed[first:stop])


def _codes_of(statuses: frozenset[JobStatus]) -> str:
    return "".join(code for code, of in STATUS_OF.items() if of in statuses or not statuses)


def _indexes(codes: str, wanted: str) -> Windowed[int]:
    """Count the jobs with the wanted codes in each part of a workflow, without listing them."""
    present = [code for code in wanted if code in codes]
    starts = range(0, len(codes), _JOBS_PER_PART)

    def read_part(part: int) -> list[int]:
        first = starts[part]
        own = JobStates(codes[first : first + _JOBS_PER_PART])
        return [first + index for index in own.with_codes(wanted)]

    sizes = (sum(codes.count(code, at, at + _JOBS_PER_PART) for code in present) for at in starts)
    return of_parts(sizes, read_part)
