"""Adds jobs to a workflow that exists."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from itertools import chain, count, islice
from typing import Any, TypeVar

from msgspec.structs import replace

from torc.model.calls import Function
from torc.model.errors import Conflict, InvalidInput, NotFound
from torc.model.graph import DEFAULT_PROFILE, NO_DETAILS, JobColumns
from torc.model.records import Row, Workflow
from torc.model.states import JobStatus
from torc.model.workflow import File, UserData
from torc.spec.blocks import Block
from torc.spec.job_spec import LINKS, JobSpec, NewJob
from torc.spec.jobs import job_columns, link_jobs, uses_tokens
from torc.spec.names import NameIndex, Sets
from torc.spec.new_jobs import as_block, errors_by_name, link_ids
from torc.spec.profiles import Profiles
from torc.spec.records import Records
from torc.store import Store, Table
from torc.util.garbage import no_collection

T = TypeVar("T")

_UNLINKED = "unlinked"
"""A document that exists while some implied dependencies may not be stored yet."""
_JOBS_PER_STEP = 2000
_GAP = "", DEFAULT_PROFILE, NO_DETAILS
_FEW = 32
"""More ids than this are found by reading the whole table."""

log = logging.getLogger(__name__)


def add_jobs(
    store: Store, workflow_id: int, jobs: Sequence[NewJob], functions: Sequence[Function] = ()
) -> list[int]:
    """Add jobs to a workflow and return their ids. All are checked before the first is stored.

    In a workflow that has started they are ready or blocked at once. A job that has the command of
    one of the `functions` is a call of it.
    """
    workflow = store.workflows.get(workflow_id)
    columns = read_jobs(store, workflow_id, jobs)
    if functions:
        by_command = {function.command: function for function in functions}
        calling = cache(lambda profile, command: replace(profile, function=by_command.get(command)))
        columns.profiles = list(map(calling, columns.profiles, columns.commands))
    if len(columns) > _JOBS_PER_STEP:
        _check_names(store, workflow_id, columns.names)
    is_linked = link_new_jobs(store, workflow, columns)
    # Jobs that wait for each other must be stored in one step.
    is_whole = is_linked or any(each and each[0] < 0 for each in columns.dependencies)
    step = len(columns) if is_whole else _JOBS_PER_STEP
    ids: list[int] = []
    for at in range(0, len(columns), step):
        part = {name: column[at : at + step] for name, column in vars(columns).items()}
        ids += store.jobs.append(workflow_id, JobColumns(**part))
    return ids


def unused_names(store: Store, workflow_id: int, wanted: int) -> list[str]:
    """Return names such as `job7` that no job of a workflow has."""
    names: list[str] = []
    numbers = count(store.workflows.get(workflow_id).size + 1)
    while len(names) < wanted:
        tried = [f"job{number}" for number in islice(numbers, wanted - len(names))]
        taken = store.jobs.find(workflow_id, tried)
        names += [name for name in tried if name not in taken]
    return names


@no_collection()
def read_jobs(store: Store, workflow_id: int, jobs: Sequence[NewJob]) -> JobColumns:
    """Check jobs against what a workflow holds, and return them as columns to append."""
    if not jobs:
        return JobColumns()
    sets, warnings, lookup = Sets(), list[str](), partial(_look_up, store, workflow_id)

    def by_name(table: Table[Any], is_needed: bool) -> dict[str, Any]:
        return {row.value.name: row.value for row in table.all(workflow_id)} if is_needed else {}

    with errors_by_name(jobs):
        block = as_block(jobs, lookup)
        profiles = Profiles(
            by_name(store.requirements, True),
            by_name(store.failure_handlers, block.uses("failure_handler")),
            by_name(store.schedulers, block.uses("scheduler")),
            warnings,
        )
        index = _job_index(store, workflow_id, block, sets)
        records = _records(store, workflow_id, block, sets)
        columns = job_columns([block], index, profiles, records)
    columns.names = block.column("name")
    link_ids(columns, jobs, lookup, sets)
    if tagged := [profile for profile in profiles.distinct if profile.tag]:
        from torc.autoscale.scheduling import place_added_jobs

        columns.profiles = list(
            map(cache(place_added_jobs(store, workflow_id, tagged)), columns.profiles)
        )
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
    return columns


def link_new_jobs(store: Store, workflow: Workflow, columns: JobColumns) -> bool:
    """Make new jobs wait for the writers of what they read, and tell whether that was done now.

    In a workflow that is held it is left to the start, since a writer may yet be added.
    """
    if not any(details.has_records for details in columns.details):
        return False
    for row, details in enumerate(columns.details):
        if details.input_files and columns.dependencies[row]:  # One of those may write them.
            columns.details[row] = replace(details, follows_writers=True)
    mark_unlinked(store, workflow.id)
    if workflow.is_started:
        _link_new(store, workflow.id, columns)
    return workflow.is_started


def mark_unlinked(store: Store, workflow_id: int) -> None:
    """Note that a job's inputs, outputs or dependencies have changed."""
    store.documents.update(workflow_id, _UNLINKED, str, lambda _: os.urandom(8).hex())


def link_added_jobs(store: Store, workflow_id: int) -> None:
    """Make each job wait for the writers of what it reads, whichever was added first."""
    mark = store.documents.raw(workflow_id, _UNLINKED)
    if mark is None:
        return
    graph = _stored_graph(store, workflow_id)
    stored = graph.dependencies.copy()
    _link(store, workflow_id, graph)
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
    """Read a workflow's rows by id, refusing the id of one that is not in it."""
    rows = table.all(workflow_id) if len(ids) > _FEW else map(table.get, ids)
    found = {row.id: row for row in rows if row.workflow_id == workflow_id}
    _check_found(table.column.noun, workflow_id, ids, found)
    return found


def indexes_by_id(store: Store, workflow_id: int, job_ids: Collection[int]) -> dict[int, int]:
    """Find the positions of a workflow's jobs by id, refusing the id of one that is not in it."""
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


def _look_up(store: Store, workflow_id: int, table: str, ids: set[int]) -> Mapping[int, Any]:
    if table == "jobs":
        return indexes_by_id(store, workflow_id, ids)
    rows = rows_by_id(getattr(store, table), workflow_id, ids).values()
    return {row.id: row.position if table in LINKS.values() else row.value.name for row in rows}


def _job_index(store: Store, workflow_id: int, block: Block[JobSpec], sets: Sets) -> NameIndex:
    """Index the jobs that the new ones name. The k-th of the new ones has the index `~k`."""
    found: dict[str, int] = {}
    if block.uses("depends_on", "depends_on_regexes"):
        found = {name: ~row for row, name in enumerate(block.column("name"))}
    if block.uses("depends_on_regexes"):
        found |= {job.name: job.index for job in store.jobs.read(workflow_id)}
    elif outside := set().union(*set(block.column("depends_on"))) - found.keys():
        found |= store.jobs.find(workflow_id, list(outside))
        if not outside <= found.keys():  # For the error, which suggests a name.
            found |= {job.name: job.index for job in islice(store.jobs.read(workflow_id), 5000)}
    return NameIndex("job", list(found), sets, list(found.values()))


def _records(store: Store, workflow_id: int, block: Block[JobSpec], sets: Sets) -> Records:
    """Read the workflow's files and user data, each only if one of the new jobs names some."""
    has_tokens, values, indexes = uses_tokens(block), {}, {}
    for section, gap in (("files", File("", "")), ("user_data", UserData(""))):
        table: Table[Any] = getattr(store, section)
        keys = chain(*(keys for keys, linked in LINKS.items() if linked == section))
        rows = table.all(workflow_id) if has_tokens or block.uses(*keys) else []
        found = {row.position: row.value for row in rows}
        values[section] = [found.get(at, gap) for at in range(max(found, default=-1) + 1)]
        names = [row.value.name for row in rows]
        indexes[section] = NameIndex(table.column.noun, names, sets, list(found))
    return Records(values["files"], values["user_data"], indexes, sets)


def _link_new(store: Store, workflow_id: int, new: JobColumns) -> None:
    graph = _stored_graph(store, workflow_id)
    first = len(graph)
    placed = cache(
        lambda upstream: tuple(sorted(at if at >= 0 else first + ~at for at in upstream))
    )
    new.dependencies = list(map(placed, new.dependencies))
    for name, column in vars(graph).items():
        column += getattr(new, name)
    _link(store, workflow_id, graph)
    for index in store.jobs.states(workflow_id).indexes([JobStatus.BLOCKED, JobStatus.READY]):
        if index < first and (writer := max(graph.dependencies[index], default=0)) >= first:
            job_id = store.jobs.ids(workflow_id)[index]
            raise Conflict(
                f"job {graph.names[index]!r} reads what {graph.names[writer]!r} writes, but can no "
                f"longer be made to wait for it; `torc jobs reset-status {job_id}` allows that"
            )
    relative = cache(lambda upstream: tuple(at if at < first else first + ~at for at in upstream))
    new.dependencies = list(map(relative, graph.dependencies[first:]))


def _link(store: Store, workflow_id: int, jobs: JobColumns) -> None:
    files = [File("", "")] * store.files.column.size(workflow_id)
    for row in store.files.read(workflow_id, range(len(files))):
        files[row.position] = row.value
    link_jobs(jobs, Sets(), files, folder=store.workflows.get(workflow_id).settings.folder_path)


def _stored_graph(store: Store, workflow_id: int) -> JobColumns:
    """Read jobs without their commands. A deleted one is a gap; a deleted record has no writers."""
    jobs = {job.index: job for job in store.jobs.read(workflow_id)}
    files, data = (_deleted(table, workflow_id) for table in (store.files, store.user_data))
    graph = JobColumns()
    for index in range(store.workflows.get(workflow_id).size):
        job = jobs.get(index)
        name, profile, details = (job.name, job.profile, job.details) if job else _GAP
        if files or data:
            details = replace(
                details,
                output_files=tuple(set(details.output_files) - files),
                output_user_data=tuple(set(details.output_user_data) - data),
            )
        graph.add(name, "", profile, details=details)
    for barrier in store.jobs.dependencies(workflow_id).barriers:
        upstream = tuple(barrier.upstream)
        for index in filter(jobs.__contains__, barrier.downstream):
            graph.dependencies[index] = upstream
    return graph


def _deleted(table: Table[Any], workflow_id: int) -> set[int]:
    positions = set(range(table.column.size(workflow_id)))
    return positions.difference(row.position for row in table.all(workflow_id))
