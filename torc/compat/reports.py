"""Implements the API's methods for results, events, compute nodes and the links between jobs."""

from __future__ import annotations

from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page, page_of
from torc.model.states import JobStatus
from torc.services.broker import broker_time
from torc.services.plain_json import plain_json
from torc.services.views import dependency_record, event_record, result_record, runner_record
from torc.services.workflows.events import WorkflowEvent

_OWN_EVENT = "user"


class ReportMethods(Connection):
    """Reads results, events, compute nodes and dependencies."""

    @endpoint
    def get_result(self, id: int) -> models.ResultModel:
        return model_of(models.ResultModel, result_record(self.client.result(id)))

    @endpoint
    def list_results(
        self,
        workflow_id: int,
        job_id: int | None = None,
        run_id: int | None = None,
        return_code: int | None = None,
        status: JobStatus | str | None = None,
        compute_node_id: int | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        all_runs: bool | None = None,
    ) -> models.Page[models.ResultModel]:
        results = self.client.results(
            workflow_id,
            job_id=job_id,
            all_runs=bool(all_runs),
            run_id=run_id,
            status=status or (),
            return_code=return_code,
            runner_id=compute_node_id,
        )
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page_of(models.ResultModel, results, result_record, paging)

    @endpoint
    def get_compute_node(self, id: int) -> models.ComputeNodeModel:
        record = runner_record(self.client.runner(id), broker_time(self.store))
        return model_of(models.ComputeNodeModel, record)

    @endpoint
    def list_compute_nodes(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        hostname: str | None = None,
        is_active: bool | None = None,
    ) -> models.Page[models.ComputeNodeModel]:
        now, paging = broker_time(self.store), Paging(offset, limit, sort_by, reverse_sort)
        records = (runner_record(runner, now) for runner in self.client.runners(workflow_id))
        return page(
            models.ComputeNodeModel, records, paging, hostname=hostname, is_active=is_active
        )

    @endpoint
    def create_event(self, event_model: models.EventModel) -> models.EventModel:
        """It is stored under the broker's time."""
        model = models.EventModel.model_validate(event_model)
        data = plain_json(model.data, "the event's data")
        self.client.add_event(
            model.workflow_id, _OWN_EVENT, data if isinstance(data, dict) else {"data": data}
        )
        return model

    @endpoint
    def list_events(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
        category: str | None = None,
        after_timestamp: int | None = None,
    ) -> models.Page[models.EventModel]:
        kept = (
            event
            for event in self.client.events(workflow_id)
            if category in (None, _category(event)) and _moment(event) > (after_timestamp or 0)
        )
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page_of(models.EventModel, kept, _event_record, paging)

    @endpoint
    def list_job_dependencies(
        self,
        id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.JobDependencyModel]:
        """Implied ones are among them once the workflow has been initialized."""
        pairs, paging = self.client.dependencies(id), Paging(offset, limit, sort_by, reverse_sort)
        return page_of(models.JobDependencyModel, pairs, lambda p: dependency_record(*p), paging)


def _category(event: WorkflowEvent) -> Any:
    is_own = event.kind == _OWN_EVENT
    return event.data.get("category") if is_own else event.kind.partition("_")[0]


def _moment(event: WorkflowEvent) -> int:
    return round(event.time * 1000)


def _event_record(event: WorkflowEvent) -> dict[str, Any]:
    record = event_record(event)
    data = dict(event.data)
    if event.kind != _OWN_EVENT:
        data |= {key: record[key] for key in ("type", "job_id", "job_name") if record[key]}
        data["category"] = _category(event)
    return record | {"timestamp": _moment(event), "data": data}
