"""Implements the API's methods for jobs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of
from torc.model.calls import Function
from torc.model.errors import InvalidInput
from torc.model.records import Job
from torc.model.states import JobStatus
from torc.services.checks import job_statuses
from torc.services.jobs.adding import add_jobs
from torc.services.jobs.editing import delete_all_jobs, end_job
from torc.services.jobs.paging import JobFilter, paged_jobs
from torc.services.jobs.reading import all_job_ids, jobs_by_workflow
from torc.services.jobs.records import JobRecords
from torc.spec.job_spec import NewJob
from torc.util.garbage import no_collection

_SET_BY_TORC = ("id", "status", "attempt_id", "origin", "start_time", "compute_node_id")
_FIXED = ("env", "input_file_ids", "output_file_ids", "input_user_data_ids", "output_user_data_ids")


class JobMethods(Connection):
    """Creates, reads, changes and deletes jobs."""

    @endpoint
    def create_job(self, job_model: models.JobModel) -> models.JobModel:
        return self.create_jobs(models.JobsModel(jobs=[job_model])).jobs[0]

    @endpoint
    def create_jobs(self, jobs_model: models.JobsModel) -> models.JobsModel:
        created: list[models.JobModel] = []
        given = models.JobsModel.model_validate(jobs_model).jobs
        with no_collection():
            for workflow_id, jobs in groupby(given, attrgetter("workflow_id")):
                created += self._create_jobs(workflow_id, list(jobs))
        return models.JobsModel(jobs=created)

    @endpoint
    def get_job(self, id: int) -> models.JobModel:
        job = self.client.job(id)
        record = JobRecords(self.store, job.workflow_id).related(job)
        return model_of(models.JobModel, record)

    @endpoint
    def list_jobs(
        self,
        workflow_id: int,
        status: JobStatus | str | None = None,
        needs_file_id: int | None = None,
        upstream_job_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        include_relationships: bool | None = None,
        active_compute_node_id: int | None = None,
        origin_is_set: bool | None = None,
        name: str | None = None,
        command: str | None = None,
        label: str | None = None,
    ) -> models.Page[models.JobModel]:
        """List the jobs that have the `label`. `name` and `command` match any part, in any case."""
        records = JobRecords(self.store, workflow_id)
        record_of = records.related if include_relationships else records.plain
        paging = Paging(offset, limit, sort_by, reverse_sort)
        chosen = paged_jobs(
            self.store,
            self._shared.lists,
            workflow_id,
            JobFilter(name, command, label, upstream_job_id, needs_file_id),
            status=status or (),
            runner_id=active_compute_node_id,
            has_origin=origin_is_set,
            sort_by=paging.sort_field(models.JobModel, "id", "workflow_id"),
        )
        return paging.page(models.JobModel, chosen, record_of)

    @endpoint
    def list_job_ids(self, id: int) -> models.ListJobIdsResponse:
        job_ids = all_job_ids(self.store, id)
        return models.ListJobIdsResponse(job_ids=job_ids, count=len(job_ids))

    @endpoint
    def update_job(self, id: int, job_model: models.JobModel) -> models.JobModel:
        """Fields that are left out or None stay as they are. `labels=[]` clears the labels.

        Of the statuses only `disabled` is heeded, since a model's status is soon out of date.
        """
        job, model = self.client.job(id), models.JobModel.model_validate(job_model)
        old = vars(self.get_job(id))
        changes = {
            field: value
            for field, value in self._fields(model, "workflow_id", *_SET_BY_TORC).items()
            if field in model.model_fields_set and not _is_same(field, value, old)
        }
        for field in changes.keys() & _FIXED:
            raise InvalidInput(f"a job's {field} cannot be changed")
        requirement_id = changes.pop("resource_requirements_id", None)
        self.client.update_job(id, requirement_id=requirement_id, **changes)
        if model.status is JobStatus.DISABLED:
            end_job(self.store, job, model.status)
        return self.get_job(id)

    @endpoint
    def manage_status_change(self, id: int, status: JobStatus, run_id: int) -> models.JobModel:
        """Make a job uninitialized, or give it a finished status without a result."""
        job = self._job_in_run(id, run_id)
        [status] = job_statuses([status])
        if status is JobStatus.UNINITIALIZED:
            self.client.reset(job.workflow_id, job_ids=[id])
        elif status is not job.status:
            end_job(self.store, job, status)
        return self.get_job(id)

    @endpoint
    def delete_job(self, id: int) -> models.JobModel:
        deleted = self.get_job(id)
        self.client.delete_jobs([id])
        return deleted

    @endpoint
    def delete_jobs(self, workflow_id: int) -> models.DeleteCountResponse:
        return models.DeleteCountResponse(count=delete_all_jobs(self.store, workflow_id))

    def _job_in_run(self, id: int, run_id: int) -> Job:
        job = self.client.job(id)
        if run_id != (current := self.client.workflow(job.workflow_id).run_id):
            raise InvalidInput(f"the workflow is in run {current}, not in run {run_id}")
        return job

    def _create_jobs(
        self, workflow_id: int, jobs: list[models.JobModel], functions: Sequence[Function] = ()
    ) -> list[models.JobModel]:
        new = [NewJob(**self._job_fields(job, "workflow_id", *_SET_BY_TORC)) for job in jobs]
        ids = add_jobs(self.store, workflow_id, new, functions)
        statuses: Iterable[JobStatus] = [JobStatus.UNINITIALIZED] * len(ids)
        if self.client.workflow(workflow_id).is_started:
            statuses = (job.status for job in jobs_by_workflow(self.store, ids)[workflow_id])
        return [
            job.model_copy(update={"id": job_id, "status": status, "attempt_id": 1})
            for job, job_id, status in zip(jobs, ids, statuses, strict=True)
        ]


def _is_same(field: str, value: Any, old: dict[str, Any]) -> bool:
    """A model from `create_job` lacks the workflow's variables and the implied dependencies."""
    if field == "env":
        return bool(value.items() <= (old[field] or {}).items())
    has_implied = old["input_file_ids"] or old["input_user_data_ids"]
    if field == "depends_on_job_ids" and has_implied and old["status"] != JobStatus.UNINITIALIZED:
        return set(value) <= set(old[field])
    return set(value) == set(old[field] or ()) if isinstance(value, list) else value == old[field]
