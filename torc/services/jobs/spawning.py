"""Lets a running job add jobs to its own workflow, all in one step and never twice."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput
from torc.model.graph import JobColumns
from torc.model.records import AttemptId, Job, Workflow
from torc.model.states import FINISHED
from torc.parsing.conform import Record
from torc.services.caller import Caller
from torc.services.jobs.adding import link_new_jobs, read_jobs
from torc.services.jobs.lineages import CallCount, Lineage
from torc.services.plain_json import plain_json
from torc.spec.job_spec import NewJob, check_required_text
from torc.store import Raced, Store
from torc.store.layout.rows import digest, encode

MAX_SPAWNED = 100_000
"""The broker serves nobody else while it adds a batch."""

log = logging.getLogger("torc")


class SpawnRequest(Record, frozen=True, kw_only=True):
    """What a running job asks to have added. Each of the jobs also waits for it."""

    jobs: tuple[NewJob, ...]
    lineage: str | None = None
    """The caller's name by default."""
    state: Any = None


class Spawned(NamedTuple):
    """The answer to a spawn."""

    spawned_job_ids: list[int]
    iteration: int
    is_replay: bool = False


def spawn(store: Store, caller: Caller, job_id: int, request: SpawnRequest) -> Spawned:
    """Add the jobs as dependents of `job_id`, or with none store the lineage's final state.

    Nothing is added if all the names exist, or if an earlier attempt of this run has made as many
    calls: then the answer is the earlier one.
    """
    _check(request)
    request = replace(request, state=plain_json(request.state, "the state"))
    while True:
        job = store.jobs.get(job_id)
        workflow = store.workflows.get(job.workflow_id)
        attempt = _current_attempt(store, caller, workflow, job)
        lineage = Lineage(store, job, request.lineage or job.name)
        with suppress(Raced):
            if request.jobs:
                return _spawn(store, workflow, lineage, lineage.calls_in(attempt), request)
            return _converge(store, workflow, lineage, request.state)


def _check(request: SpawnRequest) -> None:
    if len(request.jobs) > MAX_SPAWNED:
        raise InvalidInput(f"one call spawns at most {MAX_SPAWNED:,} jobs; make several calls")
    if "\0" in (request.lineage or ""):
        raise InvalidInput("the name of a lineage cannot hold a NUL")
    seen = set()
    for job in request.jobs:
        check_required_text("name", job.name)
        if job.name in seen:
            raise InvalidInput(f"two of the jobs to spawn are named {job.name!r}")
        seen.add(job.name)


def _current_attempt(store: Store, caller: Caller, workflow: Workflow, job: Job) -> AttemptId:
    """Return the job's attempt, unless the caller is one that has lost the job."""
    running = store.jobs.running_attempt(workflow.id, job.index)
    current = running or AttemptId(workflow.run_id, job.attempt_id)
    if job.is_stopping or workflow.is_canceled:
        raise Conflict(f"job {job.name!r} was canceled or reset, so it cannot spawn")
    own = caller.attempt
    if (
        own
        and own.job_id == job.id
        and ((own.run_id, own.attempt_id) != current or job.status in FINISHED)
    ):
        raise Conflict(
            f"attempt {own.attempt_id} of job {job.name!r} in run {own.run_id} is over, "
            "so it cannot spawn"
        )
    return current


def _converge(store: Store, workflow: Workflow, lineage: Lineage, state: Any) -> Spawned:
    if state is not None:
        if row := lineage.find_record(None):
            store.user_data.update([row._replace(value=lineage.record_of(None, state))])
        else:
            record = lineage.new_record(None, state)
            store.jobs.append(workflow.id, JobColumns(), user_data=[record], swaps=lineage.swaps)
    return Spawned([], lineage.iteration)


def _spawn(
    store: Store, workflow: Workflow, lineage: Lineage, calls: CallCount, request: SpawnRequest
) -> Spawned:
    names = [each.name for each in request.jobs]
    asked = digest(encode(names))
    # Asking for the same names again, as after a lost reply, is not the next call.
    call = calls.made if asked == calls.last_asked else calls.made + 1
    earlier_names = lineage.names_of(call) if call <= calls.answered else []

    if jobs := _already_spawned(store, workflow.id, names, earlier_names):
        lineage.add_call(calls, call, asked, [job.name for job in jobs])
        store.jobs.append(workflow.id, JobColumns(), swaps=lineage.swaps)
        iteration = lineage.generation_of(jobs[0]) or lineage.iteration
        return Spawned([job.id for job in jobs], iteration, is_replay=True)

    if lineage.iteration >= workflow.settings.max_iterations:
        raise InvalidInput(
            f"the lineage {lineage.name!r} has reached its cap of {lineage.iteration} iterations "
            "(dynamic_jobs.max_iterations)"
        )
    record = lineage.advance(request.state)
    lineage.add_call(calls, call, asked, names)
    columns = _columns(store, workflow, lineage, request.jobs)
    ids = store.jobs.append(workflow.id, columns, user_data=[record], swaps=lineage.swaps)
    return Spawned(ids, lineage.iteration)


def _already_spawned(
    store: Store, workflow_id: int, names: list[str], earlier_names: list[str]
) -> list[Job]:
    """The jobs that make this call a replay, if it is one."""
    existing = store.jobs.find(workflow_id, names)
    if len(existing) == len(names):
        return list(store.jobs.read(workflow_id, existing.values()))
    if earlier_names and (earlier := store.jobs.find(workflow_id, earlier_names)):
        log.warning(
            "an earlier attempt made this call, and spawned other jobs, such as %r; "
            "those stand, and nothing is added",
            next(iter(earlier)),
        )
        return list(store.jobs.read(workflow_id, earlier.values()))
    if existing:
        raise InvalidInput(
            f"{len(existing)} of the {len(names)} jobs to spawn already exist, such as "
            f"{next(iter(existing))!r}; give new jobs new names, or delete the old ones"
        )
    return []


def _columns(
    store: Store, workflow: Workflow, lineage: Lineage, jobs: Sequence[NewJob]
) -> JobColumns:
    columns = read_jobs(store, workflow.id, jobs)
    after_parent = {id(each): each for each in columns.dependencies}
    after_parent = {key: (*each, lineage.job.index) for key, each in after_parent.items()}
    columns.dependencies = [after_parent[id(each)] for each in columns.dependencies]
    spawned = cache(partial(replace, lineage=lineage.name, generation=lineage.iteration))
    columns.details = list(map(spawned, columns.details))
    link_new_jobs(store, workflow, columns)
    return columns
