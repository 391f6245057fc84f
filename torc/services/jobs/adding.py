"""Adds jobs that refer to everything by id to a workflow that exists."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.graph import NO_DETAILS, JobColumns, JobDetails, JobProfile
from torc.model.records import Row
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.states import JobStatus
from torc.services.checks import as_stored, check_job, checked_labels, several
from torc.store import Store, Table

T = TypeVar("T")

_UNLINKED = "unlinked"
"""A document that exists while some implied dependencies may not be stored yet."""
_JOBS_PER_STEP = 2000
_GAP = "", NO_DETAILS
_FEW = 32
"""More ids than this are found by reading the whole table."""


class NewJob(Struct, frozen=True, gc=False):
    name: str
    command: str
    priority: int = 0
    labels: Sequence[str] = ()
    env: Mapping[str, str] | None = None
    invocation_script: str | None = None
    cancel_on_blocking_job_failure: bool = True
    supports_termination: bool = False
    depends_on_job_ids: Sequence[int] = ()
    input_file_ids: Sequence[int] = ()
    output_file_ids: Sequence[int] = ()
    input_user_data_ids: Sequence[int] = ()
    output_user_data_ids: Sequence[int] = ()
    resource_requirements_id: int | None = None
    failure_handler_id: int | None = None
    scheduler_id: int | None = None


def add_jobs(store: Store, workflow_id: int, jobs: Sequence[NewJob]) -> list[int]:
    """Returns their ids. All are checked before the first is stored.

    In a workflow that has started they are ready or blocked at once.
    """
    workflow = store.workflows.get(workflow_id)
    columns = _columns(store, workflow_id, jobs)
    if len(columns) > _JOBS_PER_STEP:
        _check_names(store, workflow_id, columns.names)
    step = _JOBS_PER_STEP
    if any(map(_has_records, columns.details)):
        mark_unlinked(store, workflow_id)
        if workflow.is_started:
            _link_new(store, workflow_id, columns)
            step = len(columns)  # They may wait for each other.
    ids: list[int] = []
    for at in range(0, len(columns), step):
        part = {name: column[at : at + step] for name, column in vars(columns).items()}
        ids += store.jobs.append(workflow_id, JobColumns(**part))
    return ids


def mark_unlinked(store: Store, workflow_id: int) -> None:
    """Note that a job's inputs, outputs or dependencies have changed."""
    store.documents.update(workflow_id, _UNLINKED, str, lambda _: os.urandom(8).hex())


def link_added_jobs(store: Store, workflow_id: int) -> None:
    """Before a start: make each job wait for the writers of what it reads, whichever came first."""
    mark = store.documents.raw(workflow_id, _UNLINKED)
    if mark is None:
        return
    graph = _stored_graph(store, workflow_id)
    stored = graph.dependencies.copy()
    imply_dependencies(graph)
    lacking = {
        index: upstream
        for index, upstream in enumerate(graph.dependencies)
        if len(upstream) > len(stored[index])
    }
    waiting = set(store.jobs.states(workflow_id).indexes([JobStatus.UNINITIALIZED]))
    store.jobs.rewire(workflow_id, {index: lacking[index] for index in waiting & lacking.keys()})
    if waiting.issuperset(lacking):
        store.documents.swap(workflow_id, _UNLINKED, mark, None)


def rows_by_id(table: Table[T], workflow_id: int, ids: Collection[int]) -> dict[int, Row[T]]:
    """Refuses the id of a row that is not in this workflow."""
    rows = table.all(workflow_id) if len(ids) > _FEW else map(table.get, ids)
    found = {row.id: row for row in rows if row.workflow_id == workflow_id}
    _check_found(table.column.noun, workflow_id, ids, found)
    return found


def indexes_by_id(store: Store, workflow_id: int, job_ids: Collection[int]) -> dict[int, int]:
    if len(job_ids) > _FEW:
        ids = store.jobs.ids(workflow_id)
        found = {ids[index]: index for index in store.jobs.states(workflow_id).indexes()}
    else:
        jobs = map(store.jobs.get, job_ids)
        found = {job.id: job.index for job in jobs if job.workflow_id == workflow_id}
    _check_found("job", workflow_id, job_ids, found)
    return found


def _check_found(noun: str, workflow_id: int, ids: Collection[int], found: Collection[int]) -> None:
    for each in ids:
        if each not in found:
            raise NotFound(f"there is no {noun} {each} in workflow {workflow_id}")


def _check_names(store: Store, workflow_id: int, names: list[str]) -> None:
    for name in store.jobs.find(workflow_id, names):
        raise Conflict(f"the workflow already has a job named {name!r}")
    if len(set(names)) < len(names):
        raise InvalidInput("two of the new jobs have the same name")


def _columns(store: Store, workflow_id: int, jobs: Sequence[NewJob]) -> JobColumns:
    from torc.spec.fields import check_text, environment

    def positions(table: Table[Any], *fields: str) -> Callable[[Sequence[int]], tuple[int, ...]]:
        ids = {each for field in fields for job in jobs for each in getattr(job, field)}
        rows = rows_by_id(table, workflow_id, ids)
        return lambda ids: tuple(sorted({rows[each].position for each in ids})) if ids else ()

    files = positions(store.files, "input_file_ids", "output_file_ids")
    data = positions(store.user_data, "input_user_data_ids", "output_user_data_ids")
    dependencies = _dependencies(store, workflow_id, jobs)
    profile = cache(lambda *fields: _profile(store, workflow_id, *fields))
    columns = JobColumns()
    for job, upstream in zip(jobs, dependencies, strict=True):
        try:
            check_job(job.name, job.command, job.priority)
            check_text(job.invocation_script)
            details = JobDetails(
                env=environment(job.env),
                invocation_script=job.invocation_script,
                input_files=files(job.input_file_ids),
                output_files=files(job.output_file_ids),
                input_user_data=data(job.input_user_data_ids),
                output_user_data=data(job.output_user_data_ids),
            )
            shared = profile(
                tuple(several(job.labels)),
                job.resource_requirements_id,
                job.failure_handler_id,
                job.scheduler_id,
                job.cancel_on_blocking_job_failure,
                job.supports_termination,
            )
        except InvalidInput as error:
            raise InvalidInput(f"job {job.name!r}: {error}") from None
        columns.add(
            job.name,
            job.command,
            shared,
            priority=job.priority,
            details=details,
            dependencies=upstream,
        )
    return columns


def _dependencies(store: Store, workflow_id: int, jobs: Sequence[NewJob]) -> list[tuple[int, ...]]:
    """Jobs that wait for the same jobs share one tuple."""
    distinct: dict[tuple[int, ...], int] = {}
    numbers = [distinct.setdefault(tuple(job.depends_on_job_ids), len(distinct)) for job in jobs]
    indexes = indexes_by_id(store, workflow_id, set().union(*distinct))
    placed = [tuple(sorted({indexes[each] for each in ids})) for ids in distinct]
    return [placed[number] for number in numbers]


def _profile(
    store: Store,
    workflow_id: int,
    labels: tuple[str, ...],
    requirement_id: int | None,
    handler_id: int | None,
    scheduler_id: int | None,
    cancels: bool,
    supports_termination: bool,
) -> JobProfile:
    def value(table: Table[T], row_id: int | None) -> T | None:
        return None if row_id is None else rows_by_id(table, workflow_id, [row_id])[row_id].value

    handler, scheduler = (
        value(store.failure_handlers, handler_id),
        value(store.schedulers, scheduler_id),
    )
    if labels and scheduler:
        raise InvalidInput("a job cannot have both labels and a scheduler")
    profile = JobProfile(
        labels=checked_labels(labels),
        requirement=value(store.requirements, requirement_id) or DEFAULT_REQUIREMENT,
        failure_handler=handler.name if handler else None,
        scheduler=scheduler.name if scheduler else None,
        cancel_on_blocking_job_failure=cancels,
        supports_termination=supports_termination,
    )
    return as_stored(profile, "job")


def _has_records(details: JobDetails) -> bool:
    reads = details.input_files or details.input_user_data
    return bool(reads or details.output_files or details.output_user_data)


def _link_new(store: Store, workflow_id: int, new: JobColumns) -> None:
    graph = _stored_graph(store, workflow_id)
    first = len(graph)
    for name, column in vars(graph).items():
        column += getattr(new, name)
    imply_dependencies(graph)
    for index in store.jobs.states(workflow_id).indexes([JobStatus.BLOCKED, JobStatus.READY]):
        if index < first and (writer := max(graph.dependencies[index], default=0)) >= first:
            job_id = store.jobs.ids(workflow_id)[index]
            raise Conflict(
                f"job {graph.names[index]!r} reads what {graph.names[writer]!r} writes, but can no "
                f"longer be made to wait for it; `torc jobs reset-status {job_id}` allows that"
            )
    relative = cache(lambda upstream: tuple(at if at < first else first + ~at for at in upstream))
    new.dependencies = list(map(relative, graph.dependencies[first:]))


def _stored_graph(store: Store, workflow_id: int) -> JobColumns:
    """Only the names, details and dependencies. A deleted job is a gap, and a deleted record
    has no writers."""
    jobs = {job.index: job for job in store.jobs.read(workflow_id)}
    files, data = (_deleted(table, workflow_id) for table in (store.files, store.user_data))
    graph = JobColumns()
    for index in range(store.workflows.get(workflow_id).size):
        name, details = (jobs[index].name, jobs[index].details) if index in jobs else _GAP
        if files or data:
            details = replace(
                details,
                output_files=tuple(set(details.output_files) - files),
                output_user_data=tuple(set(details.output_user_data) - data),
            )
        graph.add(name, "", details=details)
    for barrier in store.jobs.dependencies(workflow_id).barriers:
        upstream = tuple(barrier.upstream)
        for index in filter(jobs.__contains__, barrier.downstream):
            graph.dependencies[index] = upstream
    return graph


def _deleted(table: Table[Any], workflow_id: int) -> set[int]:
    positions = set(range(table.column.size(workflow_id)))
    return positions.difference(row.position for row in table.all(workflow_id))


def imply_dependencies(graph: JobColumns) -> None:
    """Make each job wait for the writers of what it reads."""
    from torc.spec.cycles import find_cycle
    from torc.spec.names import Sets
    from torc.spec.records import add_implied_dependencies

    add_implied_dependencies(graph, Sets())
    if cycle := find_cycle(graph.dependencies):
        names = " -> ".join(graph.names[index] for index in cycle)
        raise InvalidInput(f"inputs and outputs make a cycle: {names}")
