"""Implements the API's methods for whole workflows."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec.structs import replace

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page
from torc.model.errors import InvalidInput
from torc.model.graph import JobGraph
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.jobs.reading import jobs_at
from torc.services.reruns.resets import DID_NOT_SUCCEED, EVERY_JOB
from torc.services.views import status_record, workflow_record
from torc.services.workflows.context import folder_at
from torc.services.workflows.lifecycle import change_settings, lift_cancel
from torc.spec import spec_from_data

_NOT_IN_A_SPEC = {
    *("id", "run_id", "timestamp", "is_canceled", "is_archived", "submission_directory"),
    *("resource_monitor_config", "compute_node_min_time_for_new_jobs_seconds"),
}
_SETTING_OF = {
    "resource_monitor_config": "resource_monitor",
    "submission_directory": "submission_dir",
}


class WorkflowMethods(Connection):
    """Creates, reads, changes and deletes whole workflows."""

    @endpoint
    def create_workflow(self, workflow_model: models.WorkflowModel) -> models.WorkflowModel:
        """Create a workflow, which is held until `initialize_jobs`, `torc run` or `torc submit`."""
        graph = self._empty_graph(workflow_model)
        workflow_id = self.client.create(graph, hold=True)
        return _model(self.client.update_workflow(workflow_id, user=graph.settings.user))

    @endpoint
    def get_workflow(self, id: int) -> models.WorkflowModel:
        return _model(self.client.workflow(id))

    @endpoint
    def list_workflows(
        self,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        name: str | None = None,
        user: str | None = None,
        description: str | None = None,
        is_archived: bool | None = None,
    ) -> models.Page[models.WorkflowModel]:
        records = map(_record, self.client.workflows(user=user, archived=is_archived))
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page(models.WorkflowModel, records, paging, name=name, description=description)

    @endpoint
    def update_workflow(
        self, id: int, workflow_model: models.WorkflowModel
    ) -> models.WorkflowModel:
        """Fields that are None stay as they are."""
        new = self._empty_graph(workflow_model).settings
        old = self.client.workflow(id).settings
        if workflow_model.dynamic_jobs and new.max_iterations != old.max_iterations:
            raise InvalidInput("dynamic_jobs.max_iterations cannot be changed")
        given = (_SETTING_OF.get(name, name) for name in self._fields(workflow_model))
        changes = {name: getattr(new, name) for name in given if hasattr(new, name)}
        if new.submission_dir and new.submission_dir != old.submission_dir:
            changes["folder"] = folder_at(self.client.caller, new.submission_dir)
        return _model(change_settings(self.store, id, changes))

    @endpoint
    def archive_workflow(
        self, id: int, archive_workflow_request: models.ArchiveWorkflowRequest
    ) -> models.WorkflowModel:
        is_archived = archive_workflow_request.is_archived
        return _model(self.client.update_workflow(id, is_archived=is_archived))

    @endpoint
    def delete_workflow(self, id: int) -> models.WorkflowModel:
        deleted = self.get_workflow(id)
        self.client.delete(id)
        return deleted

    @endpoint
    def initialize_jobs(
        self,
        id: int,
        only_uninitialized: bool | None = None,
        clear_ephemeral_user_data: bool | None = None,
        var_async: bool | None = None,
    ) -> dict[str, Any]:
        """Begin a run of every job, or of the uninitialized ones. Inputs need not exist yet."""
        if only_uninitialized:
            self.client.start(id, force=True)
        else:
            is_idle = not self.client.workflow(id).counts[JobStatus.RUNNING]
            self.client.reset(id, status=EVERY_JOB, start=True, force=is_idle)
        return {"message": f"initialized the jobs of workflow {id}"}

    @endpoint
    def cancel_workflow(self, id: int) -> dict[str, Any]:
        self.client.cancel(id)
        return {"id": id, "is_canceled": True}

    @endpoint
    def reset_job_status(
        self,
        id: int,
        failed_only: bool | None = None,
        reset_job_status_request: models.ResetJobStatusRequest | None = None,
    ) -> models.ResetJobStatusResponse:
        """Make all jobs uninitialized, or those that did not succeed, or those of a request."""
        if reset_job_status_request is not None:
            return self._reset_chosen(id, reset_job_status_request)
        reset = self.client.reset(id, status=DID_NOT_SUCCEED if failed_only else EVERY_JOB)
        return _reset_response(id, len(reset.reasons), "failed_only" if failed_only else "all")

    @endpoint
    def process_changed_job_inputs(
        self, id: int, dry_run: bool | None = None
    ) -> models.ProcessChangedJobInputsResponse:
        """Make the jobs uninitialized whose results are out of date, and return their names."""
        reset = self.client.reset(id, changed=True, dry_run=bool(dry_run))
        names = [job.name for job in jobs_at(self.store, id, reset.reasons)]
        return models.ProcessChangedJobInputsResponse(reinitialized_jobs=names)

    @endpoint
    def reset_workflow_status(self, id: int, force: bool | None = None) -> dict[str, Any]:
        """Lift a cancel. The jobs keep their states."""
        lift_cancel(self.store, id, force=bool(force))
        return {"id": id, "is_canceled": False}

    @endpoint
    def is_workflow_complete(self, id: int) -> models.IsCompleteResponse:
        workflow = self.client.workflow(id)
        return models.IsCompleteResponse(
            is_complete=workflow.is_complete, is_canceled=workflow.is_canceled
        )

    @endpoint
    def is_workflow_uninitialized(self, id: int) -> models.IsUninitializedResponse:
        counts = self.client.workflow(id).counts
        begun = sum(counts.values()) - counts[JobStatus.UNINITIALIZED] - counts[JobStatus.DISABLED]
        return models.IsUninitializedResponse(is_uninitialized=not begun)

    @endpoint
    def get_workflow_status(self, id: int) -> models.WorkflowStatusResponse:
        record = status_record(self.client.status(id))
        return models.WorkflowStatusResponse.model_validate(record)

    def _reset_chosen(
        self, id: int, given: models.ResetJobStatusRequest
    ) -> models.ResetJobStatusResponse:
        request = models.ResetJobStatusRequest.model_validate(given)
        statuses = DID_NOT_SUCCEED if request.statuses is None else request.statuses
        if request.job_ids is None:
            jobs = list(self.client.jobs(id, status=statuses)) if statuses else []
        else:
            jobs = [self._job_of(id, job_id) for job_id in dict.fromkeys(request.job_ids)]
        chosen = [job.id for job in jobs if job.status in statuses]
        self.client.reset(id, job_ids=chosen, dry_run=bool(request.dry_run))
        response = _reset_response(id, len(chosen), "selected")
        response.reset = chosen
        response.skipped = [
            models.ResetJobStatusSkipped(job_id=job.id, reason=f"it is {job.status}")
            for job in jobs
            if job.status not in statuses
        ]
        return response

    def _empty_graph(self, model: models.WorkflowModel) -> JobGraph:
        """The model goes through the rules of a spec."""
        model = models.WorkflowModel.model_validate(model)
        given = model.model_dump(mode="json", exclude_none=True, include=set(self._fields(model)))
        tree = {key: value for key, value in given.items() if key not in _NOT_IN_A_SPEC}
        monitor = given.get("resource_monitor_config")
        loaded = spec_from_data(tree | {"resource_monitor": monitor, "jobs": []})
        for warning in loaded.warnings:
            self._warn(warning)
        graph, folder = loaded.graph, model.submission_directory
        graph.settings = replace(
            graph.settings,
            user=model.user,
            is_archived=bool(model.is_archived),
            submission_dir=folder and self.client.caller.path(folder),
        )
        return graph


def _reset_response(workflow_id: int, count: int, kind: str) -> models.ResetJobStatusResponse:
    return models.ResetJobStatusResponse(
        workflow_id=workflow_id,
        status=JobStatus.UNINITIALIZED,
        updated_count=count,
        reset_type=kind,
    )


def _model(workflow: Workflow) -> models.WorkflowModel:
    return model_of(models.WorkflowModel, _record(workflow))


def _record(workflow: Workflow) -> dict[str, Any]:
    settings, record = workflow.settings, workflow_record(workflow)
    monitor = record["resource_monitor"]
    node = {name: monitor.pop(f"compute_node_{name}") for name in ("cpu", "memory")}
    for part, more in (("jobs", {}), ("compute_node", node)):
        monitor[part] = {"enabled": bool(monitor[part]), "granularity": monitor[part]} | more
    return record | {
        "submission_directory": settings.submission_dir,
        # Without its defaults, of which some would be refused in the other mode.
        "execution_config": msgspec.to_builtins(settings.execution_config),
        "resource_monitor_config": monitor,
        "dynamic_jobs": {"max_iterations": settings.max_iterations},
    }
