"""Implements the API's methods for requirements, failure handlers, schedulers and actions.

Each model goes through the rules of the same entry in a spec.
"""

from __future__ import annotations

import json
from typing import Any

from msgspec.structs import asdict

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page
from torc.compat.rows import row_model, row_page
from torc.model import units
from torc.model.errors import InvalidInput
from torc.model.records import Row
from torc.model.units import format_walltime
from torc.model.workflow import Action, FailureHandler, SlurmScheduler
from torc.parsing.conform import conform
from torc.services.views import row_record
from torc.services.workflows.actions import action_records, add_action
from torc.services.workflows.schedulers import Schedulers
from torc.spec import schema, sections

_IDS = ("id", "workflow_id")


class DefinitionMethods(Connection):
    """Reads and changes requirements, failure handlers, schedulers and actions."""

    @endpoint
    def create_resource_requirements(
        self, resource_requirements_model: models.ResourceRequirementsModel
    ) -> models.ResourceRequirementsModel:
        model = models.ResourceRequirementsModel.model_validate(resource_requirements_model)
        row = self.client.requirements.add(model.workflow_id, self._requirement(model))
        return row_model(models.ResourceRequirementsModel, row)

    @endpoint
    def get_resource_requirements(self, id: int) -> models.ResourceRequirementsModel:
        return row_model(models.ResourceRequirementsModel, self.client.requirements.get(id))

    @endpoint
    def list_resource_requirements(
        self,
        workflow_id: int,
        job_id: int | None = None,
        name: str | None = None,
        memory: str | None = None,
        num_cpus: int | None = None,
        num_gpus: int | None = None,
        num_nodes: int | None = None,
        runtime: str | None = None,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.ResourceRequirementsModel]:
        rows = self.client.requirements.all(workflow_id)
        if job_id is not None:
            own = self._job_of(workflow_id, job_id).profile.requirement
            rows = [row for row in rows if row.value.name == own.name]
        return row_page(
            models.ResourceRequirementsModel,
            rows,
            Paging(offset, limit, sort_by, reverse_sort),
            name=name,
            memory=memory and units.format_memory(units.parse_memory(memory)),
            runtime=runtime and units.format_iso_duration(units.parse_duration(runtime)),
            num_cpus=num_cpus,
            num_gpus=num_gpus,
            num_nodes=num_nodes,
        )

    @endpoint
    def update_resource_requirements(
        self, id: int, resource_requirements_model: models.ResourceRequirementsModel
    ) -> models.ResourceRequirementsModel:
        model = models.ResourceRequirementsModel.model_validate(resource_requirements_model)
        changes = asdict(self._requirement(model))
        del changes["limits"]
        row = self.client.requirements.update(id, **changes)
        return row_model(models.ResourceRequirementsModel, row)

    @endpoint
    def delete_resource_requirement(self, id: int) -> models.ResourceRequirementsModel:
        return row_model(models.ResourceRequirementsModel, *self.client.requirements.delete([id]))

    @endpoint
    def create_failure_handler(
        self, failure_handler_model: models.FailureHandlerModel
    ) -> models.FailureHandlerModel:
        model = models.FailureHandlerModel.model_validate(failure_handler_model)
        entry = self._fields(model, *_IDS) | {"rules": _parsed(model.rules, "rules")}
        row = self.client.failure_handlers.add(model.workflow_id, _read("FailureHandler", entry))
        return model_of(models.FailureHandlerModel, _handler_record(row))

    @endpoint
    def get_failure_handler(self, id: int) -> models.FailureHandlerModel:
        row = self.client.failure_handlers.get(id)
        return model_of(models.FailureHandlerModel, _handler_record(row))

    @endpoint
    def list_failure_handlers(
        self, id: int, offset: int | None = None, limit: int | None = None
    ) -> models.Page[models.FailureHandlerModel]:
        records = map(_handler_record, self.client.failure_handlers.all(id))
        return page(models.FailureHandlerModel, records, Paging(offset, limit))

    @endpoint
    def delete_failure_handler(self, id: int) -> models.FailureHandlerModel:
        [row] = self.client.failure_handlers.delete([id])
        return model_of(models.FailureHandlerModel, _handler_record(row))

    @endpoint
    def create_slurm_scheduler(
        self, slurm_scheduler_model: models.SlurmSchedulerModel
    ) -> models.SlurmSchedulerModel:
        model = models.SlurmSchedulerModel.model_validate(slurm_scheduler_model)
        scheduler = _read("Scheduler", self._fields(model, *_IDS))
        return _scheduler_model(Schedulers(self.store).add(model.workflow_id, scheduler))

    @endpoint
    def get_slurm_scheduler(self, id: int) -> models.SlurmSchedulerModel:
        return _scheduler_model(Schedulers(self.store).get(id))

    @endpoint
    def list_slurm_schedulers(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.SlurmSchedulerModel]:
        records = map(_scheduler_record, Schedulers(self.store).all(workflow_id))
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page(models.SlurmSchedulerModel, records, paging)

    @endpoint
    def update_slurm_scheduler(
        self, id: int, slurm_scheduler_model: models.SlurmSchedulerModel
    ) -> models.SlurmSchedulerModel:
        model = models.SlurmSchedulerModel.model_validate(slurm_scheduler_model)
        entry = self._fields(self.get_slurm_scheduler(id), *_IDS) | self._fields(model, *_IDS)
        changes = asdict(_read("Scheduler", entry))
        return _scheduler_model(Schedulers(self.store).update(id, **changes))

    @endpoint
    def delete_slurm_scheduler(self, id: int) -> models.SlurmSchedulerModel:
        return _scheduler_model(*Schedulers(self.store).delete([id]))

    @endpoint
    def create_workflow_action(
        self, id: int, workflow_action_model: models.WorkflowActionModel
    ) -> models.WorkflowActionModel:
        model = models.WorkflowActionModel.model_validate(workflow_action_model)
        config = _parsed(model.action_config, "action_config")
        if not isinstance(config, dict):
            raise InvalidInput("action_config must be a dict")
        entry = config | model.model_dump(include={"trigger_type", "action_type", "persistent"})
        if (scheduler_id := entry.pop("scheduler_id", None)) is not None:
            entry["scheduler"] = Schedulers(self.store).get_in(id, scheduler_id).value.name
        action_id = add_action(self.store, id, entry, model.job_ids or [])
        return next(each for each in self.get_workflow_actions(id) if each.id == action_id)

    @endpoint
    def get_workflow_actions(self, id: int) -> list[models.WorkflowActionModel]:
        schedulers = {row.value.name: row.id for row in Schedulers(self.store).all(id)}
        return [_action_model(each, schedulers) for each in action_records(self.store, id)]

    def _requirement(self, model: models.ResourceRequirementsModel) -> Any:
        defaults = models.ResourceRequirementsModel(workflow_id=0, name="")
        return _read("Requirement", self._fields(defaults, *_IDS) | self._fields(model, *_IDS))


def _action_model(record: dict[str, Any], schedulers: dict[str, int]) -> models.WorkflowActionModel:
    """The original keeps all but a few of an action's fields in `action_config`."""
    fields = models.WorkflowActionModel.model_fields
    usual = Action(record["trigger_type"], record["action_type"])
    config = {
        key: value
        for key, value in record.items()
        if key not in fields and value not in ([], getattr(usual, key))
    }
    if config.get("scheduler") in schedulers:
        config["scheduler_id"] = schedulers[config.pop("scheduler")]
    job_ids = record["job_ids"]
    more = {"job_ids": job_ids or None, "required_triggers": len(job_ids) or 1}
    return model_of(models.WorkflowActionModel, record | more | {"action_config": config})


def _read(section: str, entry: dict[str, Any]) -> Any:
    readers: dict[str, Any] = {
        "Requirement": sections.requirement,
        "FailureHandler": sections.failure_handler,
        "Scheduler": sections.scheduler,
    }
    return readers[section](conform(entry, getattr(schema, section), "the model"))


def _parsed(value: Any, what: str) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except ValueError as error:
        raise InvalidInput(f"{what} is not valid JSON: {error}") from None


def _handler_record(row: Row[FailureHandler]) -> dict[str, Any]:
    record = row_record(row)
    for rule in record["rules"]:
        rule["delay"] = rule.pop("delay_seconds")
    return record | {"rules": json.dumps(record["rules"])}


def _scheduler_record(row: Row[SlurmScheduler]) -> dict[str, Any]:
    return row_record(row) | {"walltime": format_walltime(row.value.walltime_seconds)}


def _scheduler_model(row: Row[SlurmScheduler]) -> models.SlurmSchedulerModel:
    return model_of(models.SlurmSchedulerModel, _scheduler_record(row))
