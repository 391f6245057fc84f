"""Makes the records of jobs that JSON output shows."""

from functools import cached_property, lru_cache
from typing import Any

import msgspec

from torc.model.graph import JobProfile
from torc.model.records import Job, Workflow
from torc.services.views import Record, timestamp
from torc.store import Store, Table
from torc.store.jobs.barriers import Dependencies
from torc.store.layout.columns import Ids
from torc.store.layout.state_codes import StateCode

_ROWS_PER_READ = 128
_JOBS_READ_SINGLY = 200
_NOT_AS_STORED = {
    *("requirement", "failure_handler", "scheduler", "placement"),
    *("env", "workdir", "invocation_script", "limits", "parameter_names", "function"),
}
"""The fields of a profile that a job's record shows in another form, or not at all."""


class JobRecords:
    """Makes the records of one workflow's jobs, which refer to other things by id."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store, self._workflow_id = store, workflow_id
        self._ids_by_table: dict[Table[Any], dict[int, int]] = {}
        self._related = 0

    def plain(self, job: Job) -> Record:
        """Make a job's record, without its relationships."""
        profile, details = job.profile, job.details
        handler, scheduler = profile.failure_handler, profile.scheduler
        record = {
            "id": job.id,
            "workflow_id": job.workflow_id,
            "name": job.name,
            "command": job.command,
            "status": job.status,
            "priority": job.priority,
            "attempt_id": job.attempt_id,
            "resource_requirements_id": self._requirement_ids.get(profile.requirement.name),
            "failure_handler_id": handler and self._handler_ids.get(handler),
            "scheduler_id": scheduler and self._scheduler_ids.get(scheduler),
            "invocation_script": details.invocation_script or profile.invocation_script,
            "cancel_on_blocking_job_failure": profile.cancel_on_blocking_job_failure,
            "supports_termination": profile.supports_termination,
            **_fields_as_stored(profile),
        }
        if profile.env or details.env or self._env:
            record["env"] = self._env | dict(profile.env + details.env)
        if workdir := details.workdir or profile.workdir:
            record["workdir"] = workdir
        if details.parameter_values:
            record["parameters"] = job.parameters
        if profile.limits:
            record["limits"] = dict(profile.limits)
        if origin := origin_of(job):
            record["origin"] = origin
        if job.is_flaky:
            record["flaky"] = True
        if job.runner_id:
            record |= {"start_time": timestamp(job.started_at), "compute_node_id": job.runner_id}
        return record

    def related(self, job: Job) -> Record:
        """Make a job's record with its relationships. Only for many is the whole graph read."""
        self._related += 1
        if self._related <= _JOBS_READ_SINGLY:
            upstream = self._store.jobs.upstream(job.workflow_id, job.index)
        else:
            upstream = self.dependencies.upstream(job.index)
        upstream_ids = [self.job_ids[index] for index in upstream if index not in self._deleted]
        return self.plain(job) | {"depends_on_job_ids": upstream_ids} | self.links(job)

    def links(self, job: Job) -> Record:
        """Return the ids of the files and user data that a job reads and writes."""
        details, files, user_data = job.details, self._store.files, self._store.user_data
        return {
            "input_file_ids": self._row_ids(files, details.input_files),
            "output_file_ids": self._row_ids(files, details.output_files),
            "input_user_data_ids": self._row_ids(user_data, details.input_user_data),
            "output_user_data_ids": self._row_ids(user_data, details.output_user_data),
        }

    @cached_property
    def dependencies(self) -> Dependencies:
        """The workflow's whole graph."""
        return self._store.jobs.dependencies(self._workflow_id)

    @cached_property
    def job_ids(self) -> Ids:
        """The id of each job, by its position."""
        return self._store.jobs.ids(self._workflow_id)

    @cached_property
    def _deleted(self) -> set[int]:
        workflow = self._workflow
        if workflow.total_jobs - workflow.dropped_calls == workflow.size:
            return set()
        return set(self._store.jobs.states(workflow.id).with_codes(StateCode.DELETED))

    @cached_property
    def _workflow(self) -> Workflow:
        return self._store.workflows.get(self._workflow_id)

    @property
    def _env(self) -> dict[str, str]:
        return self._workflow.settings.env

    @cached_property
    def _requirement_ids(self) -> dict[str, int]:
        return self._ids_by_name(self._store.requirements)

    @cached_property
    def _handler_ids(self) -> dict[str, int]:
        return self._ids_by_name(self._store.failure_handlers)

    @cached_property
    def _scheduler_ids(self) -> dict[str, int]:
        return self._ids_by_name(self._store.schedulers)

    def _ids_by_name(self, table: Table[Any]) -> dict[str, int]:
        return {row.value.name: row.id for row in table.all(self._workflow_id)}

    def _row_ids(self, table: Table[Any], positions: tuple[int, ...]) -> list[int]:
        if not positions:
            return []
        ids = self._ids_by_table.setdefault(table, {})
        if unread := {at // _ROWS_PER_READ for at in positions if at not in ids}:
            for block in (range(n * _ROWS_PER_READ, (n + 1) * _ROWS_PER_READ) for n in unread):
                ids |= dict.fromkeys(block, 0)
                ids |= {row.position: row.id for row in table.read(self._workflow_id, block)}
        return [ids[position] for position in positions if ids[position]]


def origin_of(job: Job) -> str | None:
    """Say whether a job's present attempt comes from a `retry` or a `spawn`, if from either."""
    return "retry" if job.retries_used else None if job.details.lineage is None else "spawn"


@lru_cache(maxsize=256)
def _fields_as_stored(profile: JobProfile) -> Record:
    """Return the fields that are set and need no conversion, which takes in any new one."""
    fields = msgspec.to_builtins(profile).items()
    return {key: value for key, value in fields if key not in _NOT_AS_STORED}
