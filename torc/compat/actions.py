"""Implements the API's methods for a workflow's actions."""

from __future__ import annotations

from typing import Any

from torc.compat import models
from torc.compat.connection import Connection, endpoint, model_of, parsed_json
from torc.model.errors import InvalidInput, NotFound
from torc.model.workflow import Action
from torc.services.workflows import actions
from torc.services.workflows.schedulers import Schedulers


class ActionMethods(Connection):
    """Reads, changes and claims actions. Each goes through the rules of an action in a spec."""

    @endpoint
    def create_workflow_action(
        self, id: int, workflow_action_model: models.WorkflowActionModel
    ) -> models.WorkflowActionModel:
        """Add an action to a workflow."""
        model = models.WorkflowActionModel.model_validate(workflow_action_model)
        entry = self._entry(id, model, model.action_config)
        return self._action(id, actions.add_action(self.store, id, entry, model.job_ids or []))

    @endpoint
    def get_workflow_actions(self, id: int) -> list[models.WorkflowActionModel]:
        """List a workflow's actions."""
        schedulers = {row.value.name: row.id for row in Schedulers(self.store).all(id)}
        return [_model(each, schedulers) for each in actions.action_records(self.store, id)]

    @endpoint
    def get_pending_actions(
        self, id: int, trigger_type: list[str] | None = None
    ) -> list[models.WorkflowActionModel]:
        """List the actions that are due and have not fired."""
        due = actions.due_action_ids(self.store, id)
        return [
            each
            for each in self.get_workflow_actions(id)
            if each.id in due and (not trigger_type or each.trigger_type in trigger_type)
        ]

    @endpoint
    def claim_action(
        self, id: int, action_id: int, claim_action_request: models.ClaimActionRequest
    ) -> models.ClaimActionResponse:
        """Take over the firing of an action, so that no runner fires it."""
        actions.claim_action(self.store, id, action_id)
        return models.ClaimActionResponse(action_id=action_id)

    @endpoint
    def update_workflow_action(
        self, id: int, action_id: int, body: dict[str, Any]
    ) -> models.WorkflowActionModel:
        """Change the given keys of an action's `action_config`."""
        old = self._action(id, action_id)
        entry = self._entry(id, old, old.action_config) | self._entry(id, old, body)
        actions.replace_action(self.store, id, action_id, entry, old.job_ids or [])
        return self._action(id, action_id)

    @endpoint
    def delete_workflow_action(self, id: int, action_id: int) -> models.MessageResponse:
        """Delete an action."""
        actions.delete_action(self.store, id, action_id)
        return models.MessageResponse(message=f"deleted action {action_id}")

    def _action(self, workflow_id: int, action_id: int) -> models.WorkflowActionModel:
        for each in self.get_workflow_actions(workflow_id):
            if each.id == action_id:
                return each
        raise NotFound(f"there is no action {action_id} in workflow {workflow_id}")

    def _entry(
        self, workflow_id: int, model: models.WorkflowActionModel, given: Any
    ) -> dict[str, Any]:
        """Write an action with this `action_config` as a spec would."""
        config = parsed_json(given, "action_config")
        if not isinstance(config, dict):
            raise InvalidInput("action_config must be a dict")
        entry = config | model.model_dump(include={"trigger_type", "action_type", "persistent"})
        if (scheduler_id := entry.pop("scheduler_id", None)) is not None:
            entry["scheduler"] = Schedulers(self.store).get_in(workflow_id, scheduler_id).value.name
        return entry


def _model(record: dict[str, Any], schedulers: dict[str, int]) -> models.WorkflowActionModel:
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
