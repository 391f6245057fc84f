"""The API's methods for requirements, failure handlers, schedulers and actions.

Each model goes through the rules of the same entry in a spec.
"""

from __future__ import annotations

import json
from typing import Any

from msgspec.structs import asdict, replace

from torc.compat import models
from torc.compat.connection import Connection, Paging, endpoint, model_of, page
from torc.compat.rows import row_model, row_page
from torc.model.errors import Conflict, InvalidInput
from torc.model.records import Row
from torc.model.units import format_walltime
from torc.model.workflow import Action, FailureHandler, SlurmScheduler

_IDS = ("id", "workflow_id")


class DefinitionMethods(Connection):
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
        from torc.model import units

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
        table, workflow_id = self.store.schedulers, model.workflow_id
        name = model.name or f"scheduler_{table.column.size(workflow_id) + 1}"
        if any(row.value.name == name for row in table.all(workflow_id)):
            raise Conflict(f"the workflow already has a scheduler named {name!r}")
        scheduler = _read("Scheduler", self._fields(model, *_IDS) | {"name": name})
        return self.get_slurm_scheduler(table.add(workflow_id, [scheduler])[0].id)

    @endpoint
    def get_slurm_scheduler(self, id: int) -> models.SlurmSchedulerModel:
        record = _scheduler_record(self.store.schedulers.get(id))
        return model_of(models.SlurmSchedulerModel, record)

    @endpoint
    def list_slurm_schedulers(
        self,
        workflow_id: int,
        offset: int | None = None,
        limit: int | None = None,
        sort_by: str | None = None,
        reverse_sort: bool | None = None,
    ) -> models.Page[models.SlurmSchedulerModel]:
        self.client.workflow(workflow_id)
        records = map(_scheduler_record, self.store.schedulers.all(workflow_id))
        paging = Paging(offset, limit, sort_by, reverse_sort)
        return page(models.SlurmSchedulerModel, records, paging)

    @endpoint
    def update_slurm_scheduler(
        self, id: int, slurm_scheduler_model: models.SlurmSchedulerModel
    ) -> models.SlurmSchedulerModel:
        model = models.SlurmSchedulerModel.model_validate(slurm_scheduler_model)
        row = self.store.schedulers.get(id)
        if model.name not in (None, row.value.name):
            raise InvalidInput("a scheduler cannot be renamed: jobs and actions know it by name")
        entry = self._fields(self.get_slurm_scheduler(id), *_IDS) | self._fields(model, *_IDS)
        self.store.schedulers.update([row._replace(value=_read("Scheduler", entry))])
        return self.get_slurm_scheduler(id)

    @endpoint
    def delete_slurm_scheduler(self, id: int) -> models.SlurmSchedulerModel:
        from torc.services.workflows.tables import refuse_used

        row = self.store.schedulers.get(id)
        refuse_used(self.store, row, "scheduler", lambda profile: profile.scheduler)
        for action in self.store.actions.all(row.workflow_id):
            if action.value.scheduler == row.value.name:
                raise Conflict(f"action {action.id} uses {row.value.name!r}")
        self.store.schedulers.delete([row])
        return model_of(models.SlurmSchedulerModel, _scheduler_record(row))

    @endpoint
    def create_workflow_action(
        self, id: int, workflow_action_model: models.WorkflowActionModel
    ) -> models.WorkflowActionModel:
        from torc.parsing.conform import conform
        from torc.services.jobs.adding import indexes_by_id
        from torc.spec import actions, schema

        model = models.WorkflowActionModel.model_validate(workflow_action_model)
        config = _parsed(model.action_config, "action_config")
        if not isinstance(config, dict):
            raise InvalidInput("action_config must be a dict")
        entry = config | model.model_dump(include={"trigger_type", "action_type", "persistent"})
        if (scheduler_id := entry.pop("scheduler_id", None)) is not None:
            entry["scheduler"] = self._row(self.store.schedulers, id, scheduler_id).value.name
        job_ids = model.job_ids or []
        indexes = indexes_by_id(self.store, id, job_ids)
        jobs: Any = _Chosen(sorted({indexes[each] for each in job_ids}))
        schedulers = [row.value.name for row in self.store.schedulers.all(id)]
        action = actions.action(conform(entry, schema.Action, "the action"), jobs, schedulers)
        return self._action_models(id, self.store.actions.add(id, [action]))[0]

    @endpoint
    def get_workflow_actions(self, id: int) -> list[models.WorkflowActionModel]:
        self.client.workflow(id)
        return self._action_models(id, self.store.actions.all(id))

    def _requirement(self, model: models.ResourceRequirementsModel) -> Any:
        defaults = models.ResourceRequirementsModel(workflow_id=0, name="")
        return _read("Requirement", self._fields(defaults, *_IDS) | self._fields(model, *_IDS))

    def _action_models(
        self, workflow_id: int, rows: list[Row[Action]]
    ) -> list[models.WorkflowActionModel]:
        from msgspec import to_builtins

        from torc.autoscale.triggers import Triggers

        unspent = dict(Triggers(self.store, workflow_id).pending())
        schedulers = {row.value.name: row.id for row in self.store.schedulers.all(workflow_id)}
        job_ids, made = self.store.jobs.ids(workflow_id), []
        for row_id, _, position, action in rows:
            config = to_builtins(replace(action, jobs=(), persistent=False))
            kinds = {key: config.pop(key) for key in ("trigger_type", "action_type")}
            if action.commands:
                config["commands"] = list(action.commands)
            if action.scheduler in schedulers:
                config["scheduler_id"] = schedulers[config.pop("scheduler")]
            model = models.WorkflowActionModel(
                id=row_id,
                workflow_id=workflow_id,
                action_config=config,
                job_ids=[job_ids[index] for index in action.jobs] or None,
                persistent=action.persistent,
                executed=position not in unspent,
                required_triggers=len(action.jobs) or 1,
                **kinds,
            )
            made.append(model)
        return made


class _Chosen(tuple[int, ...]):
    """Stands in for a spec's index of names, where the jobs were given by id."""

    def select(self, *names: object) -> tuple[int, ...]:
        return tuple(self)


def _read(section: str, entry: dict[str, Any]) -> Any:
    from torc.parsing.conform import conform
    from torc.spec import schema, sections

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
    from torc.services.views import row_record

    record = row_record(row)
    for rule in record["rules"]:
        rule["delay"] = rule.pop("delay_seconds")
    return record | {"rules": json.dumps(record["rules"])}


def _scheduler_record(row: Row[SlurmScheduler]) -> dict[str, Any]:
    from torc.services.views import row_record

    return row_record(row) | {"walltime": format_walltime(row.value.walltime_seconds)}
