"""A running job adds jobs to its own workflow, all in one step and never twice."""

import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput, suggestion
from torc.model.graph import JobColumns, JobDetails, JobProfile
from torc.model.labels import label_set
from torc.model.records import AttemptId, Job, Workflow
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.states import FINISHED
from torc.parsing.conform import Record
from torc.services.checks import check_job
from torc.services.jobs.lineages import Caller, Lineage
from torc.services.plain_json import plain_json
from torc.store import Raced, Store
from torc.store.layout.rows import digest, encode

T = TypeVar("T")

MAX_SPAWNED = 100_000
"""The broker serves nobody else while it adds a batch."""

log = logging.getLogger("torc")


class SpawnJob(Record, frozen=True, kw_only=True):
    name: str
    command: str
    resource_requirements: str | None = None
    depends_on: tuple[str, ...] = ()
    """Names of jobs in the workflow or in the same batch. The caller is always one."""
    priority: int = 0
    cancel_on_blocking_job_failure: bool = True
    labels: tuple[str, ...] = ()


class SpawnRequest(Record, frozen=True, kw_only=True):
    jobs: tuple[SpawnJob, ...]
    lineage: str | None = None
    """The caller's name by default."""
    state: Any = None


class Spawned(NamedTuple):
    spawned_job_ids: list[int]
    iteration: int
    is_replay: bool = False


def spawn(store: Store, job_id: int, request: SpawnRequest) -> Spawned:
    """Add the jobs as dependents of `job_id`, or with none store the lineage's final state.

    Nothing is added if all the names exist, or if an earlier attempt of this run has made as many
    calls: then the answer is the earlier one.
    """
    _check(request)
    request = replace(request, state=plain_json(request.state, "the state"))
    while True:
        job = store.jobs.get(job_id)
        workflow = store.workflows.get(job.workflow_id)
        attempt = _current_attempt(store, workflow, job)
        lineage = Lineage(store, job, request.lineage or job.name)
        with suppress(Raced):
            if request.jobs:
                return _spawn(store, workflow, lineage, lineage.caller_in(attempt), request)
            return _converge(store, workflow, lineage, request.state)


def _check(request: SpawnRequest) -> None:
    if len(request.jobs) > MAX_SPAWNED:
        raise InvalidInput(f"one call spawns at most {MAX_SPAWNED:,} jobs; make several calls")
    if "\0" in (request.lineage or ""):
        raise InvalidInput("the name of a lineage cannot hold a NUL")
    seen = set()
    for job in request.jobs:
        try:
            check_job(job.name, job.command, job.priority)
        except InvalidInput as error:
            raise InvalidInput(f"job {job.name!r}: {error}") from None
        if job.name in seen:
            raise InvalidInput(f"two of the jobs to spawn are named {job.name!r}")
        seen.add(job.name)


def _current_attempt(store: Store, workflow: Workflow, job: Job) -> AttemptId:
    """Refuses a process that belongs to an attempt which has lost the job."""
    running = store.jobs.running_attempt(workflow.id, job.index)
    current = running or AttemptId(workflow.run_id, job.attempt_id)
    told = [os.environ.get(f"TORC_{name}_ID", "") for name in ("JOB", "RUN", "ATTEMPT")]
    is_inside = told[0] == str(job.id) and all(told)
    if job.is_stopping or workflow.is_canceled:
        raise Conflict(f"job {job.name!r} was canceled or reset, so it cannot spawn")
    if is_inside and (told[1:] != list(map(str, current)) or job.status in FINISHED):
        raise Conflict(
            f"attempt {told[2]} of job {job.name!r} in run {told[1]} is over, so it cannot spawn"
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
    store: Store, workflow: Workflow, lineage: Lineage, caller: Caller, request: SpawnRequest
) -> Spawned:
    names = [each.name for each in request.jobs]
    asked = digest(encode(names))
    # Asking for the same names again, as after a lost reply, is not the next call.
    call = caller.made if asked == caller.last_asked else caller.made + 1
    earlier_names = lineage.names_of(call) if call <= caller.answered else []

    if jobs := _already_spawned(store, workflow.id, names, earlier_names):
        lineage.add_call(caller, call, asked, [job.name for job in jobs])
        store.jobs.append(workflow.id, JobColumns(), swaps=lineage.swaps)
        iteration = lineage.generation_of(jobs[0]) or lineage.iteration
        return Spawned([job.id for job in jobs], iteration, is_replay=True)

    if lineage.iteration >= workflow.settings.max_iterations:
        raise InvalidInput(
            f"the lineage {lineage.name!r} has reached its cap of {lineage.iteration} iterations "
            "(dynamic_jobs.max_iterations)"
        )
    record = lineage.advance(request.state)
    lineage.add_call(caller, call, asked, names)
    columns = _columns(store, lineage, request.jobs)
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


def _columns(store: Store, lineage: Lineage, jobs: Sequence[SpawnJob]) -> JobColumns:
    caller = lineage.job
    siblings = {job.name: ~position for position, job in enumerate(jobs)}
    waits = {job.depends_on for job in jobs}
    outside = list({name for names in waits for name in names} - siblings.keys())
    indexes = siblings | store.jobs.find(caller.workflow_id, outside)
    requirements = {DEFAULT_REQUIREMENT.name: DEFAULT_REQUIREMENT} | {
        row.value.name: row.value for row in store.requirements.all(caller.workflow_id)
    }

    @cache
    def dependencies(names: tuple[str, ...]) -> tuple[int, ...]:
        return (caller.index, *(_look_up("dependency", name, indexes) for name in names))

    @cache
    def profile(requirement: str, labels: tuple[str, ...], cancels: bool) -> JobProfile:
        return JobProfile(
            labels=label_set(labels),
            requirement=_look_up("resource requirement", requirement, requirements),
            cancel_on_blocking_job_failure=cancels,
        )

    columns = JobColumns()
    details = JobDetails(lineage=lineage.name, generation=lineage.iteration)
    for job in jobs:
        try:
            requirement = job.resource_requirements or DEFAULT_REQUIREMENT.name
            columns.add(
                job.name,
                job.command,
                profile(requirement, job.labels, job.cancel_on_blocking_job_failure),
                priority=job.priority,
                details=details,
                dependencies=dependencies(job.depends_on),
            )
        except InvalidInput as error:
            raise InvalidInput(f"job {job.name!r}: {error}") from None
    return columns


def _look_up(kind: str, name: str, known: Mapping[str, T]) -> T:
    if name not in known:
        raise InvalidInput(f"unknown {kind} {name!r}{suggestion(name, islice(known, 5000))}")
    return known[name]
