"""Decides whether a caller may make a request of the API."""

from typing import Any

from torc.client.client import Client
from torc.compat import models
from torc.http.api.operations import Operation
from torc.services.access.identity import Identity
from torc.services.access.ownership import workflow_of

_OPEN_TO_JOBS = ("ping", "get_version")
_FOR_ADMINS = ("drain_compute_node", "evict_compute_node")


def check_permission(
    client: Client, identity: Identity, operation: Operation, arguments: dict[str, Any]
) -> None:
    """Raise Forbidden unless the caller may do this. What is no workflow's is an admin's.

    Whoever is no admin can give a workflow no owner but themselves.
    """
    body = arguments.get(operation.body_name or "")
    if operation.verb == "GET":
        if identity.workflow_id is not None and operation.name not in _OPEN_TO_JOBS:
            for workflow_id in _workflows(client, operation, arguments, body) or [0]:
                identity.require_reader(workflow_id)
        return
    identity.require_member()
    if isinstance(body, models.WorkflowModel) and identity.role != "admin":
        body.user = identity.name
    if operation.name == "create_workflow":
        identity.require_user()
    elif operation.name in _FOR_ADMINS:
        identity.require_admin()
    elif workflow_ids := _workflows(client, operation, arguments, body):
        for workflow_id in workflow_ids:
            identity.require_owner(client.store, workflow_id)
    elif not operation.kind.startswith("bulk_"):  # An empty batch changes nothing.
        identity.require_admin()


def _workflows(
    client: Client, operation: Operation, arguments: dict[str, Any], body: Any
) -> set[int]:
    """Find the workflows that a request is about. An id in the path outranks the body."""
    if "id" in arguments:
        workflow_id = workflow_of(client.store, operation.kind, arguments["id"])
        return set() if workflow_id is None else {workflow_id}
    if "workflow_id" in arguments:
        return {arguments["workflow_id"]}
    if operation.kind.startswith("bulk_"):
        return {each.workflow_id for each in getattr(body, operation.kind.removeprefix("bulk_"))}
    workflow_id = vars(body).get("workflow_id") if body else None
    return set() if workflow_id is None else {workflow_id}
