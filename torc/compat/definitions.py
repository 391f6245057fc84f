"""Implements the API's methods for requirements, failure handlers and schedulers.

Each model goes through the rules of the same entry in a spec.
"""

from __future__ import annotations

import json
from typing import Any

from msgspec.structs import asdict

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page, parsed_json
from torc.compat.rows import row_model
from torc.model import units
from torc.model.records import Row
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.units import format_walltime
from torc.model.workflow import FailureHandler, SlurmScheduler
from torc.parsing.conform import conform
from torc.services.views import row_record
from torc.services.workflows.schedulers import Schedulers
from torc.spec import schema, sections

_IDS = ("id", "workflow_id")


class DefinitionMethods(Connection):
    """Reads and changes requirements, failure handlers and schedulers."""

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
        return page(
            models.ResourceRequirementsModel,
            map(row_record, rows),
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
    def delete_resource_requirements(self, workflow_id: int) -> models.DeleteCountResponse:
        """Delete a workflow's requirements but the default one, unless jobs use any."""
        table = self.client.requirements
        ids = [r.id for r in table.all(workflow_id) if r.value.name != DEFAULT_REQUIREMENT.name]
        return models.DeleteCountResponse(count=len(table.delete(ids)))

    @endpoint
    def create_failure_handler(
        self, failure_handler_model: models.FailureHandlerModel
    ) -> models.FailureHandlerModel:
        model = models.FailureHandlerModel.model_validate(failure_handler_model)
        entry = self._fields(model, *_IDS) | {"rules": parsed_json(model.rules, "rules")}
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
    def delete_slurm_schedulers(self, workflow_id: int) -> models.DeleteCountResponse:
        """Delete a workflow's schedulers, unless jobs or actions use any."""
        return models.DeleteCountResponse(count=len(Schedulers(self.store).delete_all(workflow_id)))

    def _requirement(self, model: models.ResourceRequirementsModel) -> Any:
        defaults = models.ResourceRequirementsModel(workflow_id=0, name="")
        return _read("Requirement", self._fields(defaults, *_IDS) | self._fields(model, *_IDS))


def _read(section: str, entry: dict[str, Any]) -> Any:
    readers: dict[str, Any] = {
        "Requirement": sections.requirement,
        "FailureHandler": sections.failure_handler,
        "Scheduler": sections.scheduler,
    }
    return readers[section](conform(entry, getattr(schema, section), "the model"))


def _handler_record(row: Row[FailureHandler]) -> dict[str, Any]:
    record = row_record(row)
    for rule in record["rules"]:
        rule["delay"] = rule.pop("delay_seconds")
    return record | {"rules": json.dumps(record["rules"])}


def _scheduler_record(row: Row[SlurmScheduler]) -> dict[str, Any]:
    return row_record(row) | {"walltime": format_walltime(row.value.walltime_seconds)}


def _scheduler_model(row: Row[SlurmScheduler]) -> models.SlurmSchedulerModel:
    return model_of(models.SlurmSchedulerModel, _scheduler_record(row))
