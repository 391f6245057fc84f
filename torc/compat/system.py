"""Implements the API's methods about the server itself and its users."""

from __future__ import annotations

from torc.compat import models
from torc.compat.connection import Connection, endpoint
from torc.model.errors import NotFound
from torc.services.broker import broker_time, without_retries


class SystemMethods(Connection):
    """Answers what is about no workflow's contents."""

    @endpoint
    def ping(self) -> models.PingResponse:
        """Check that the broker answers."""
        with without_retries(self.store):
            broker_time(self.store)
        return models.PingResponse(status="ok")

    @endpoint
    def get_version(self) -> models.VersionResponse:
        """Return torc's version."""
        from importlib.metadata import version

        installed = version("torc-dispatch")
        return models.VersionResponse(version=installed, api_version=installed)

    @endpoint
    def get_task(self, id: int) -> models.MessageResponse:
        """Refuse any id, since every call returns when its work is done."""
        raise NotFound(f"there is no task {id}: every call returns when its work is done")

    @endpoint
    def get_active_task_for_workflow(self, id: int) -> models.ActiveTaskResponse:
        """Return no task, since every call returns when its work is done."""
        self.client.workflow(id)
        return models.ActiveTaskResponse()

    @endpoint
    def reload_auth(self) -> models.ReloadAuthResponse:
        """Count the users. A change of them needs no reload."""
        from torc.services.access.users import list_users

        count = len(list_users(self.store))
        return models.ReloadAuthResponse(message="the users are always current", user_count=count)

    @endpoint
    def check_workflow_access(self, workflow_id: int, user_name: str) -> models.AccessCheckResponse:
        """Say whether a user may change a workflow over HTTP."""
        from torc.services.access.identity import why_not_owner

        reason = why_not_owner(self.store, user_name, self.client.workflow(workflow_id).id)
        return models.AccessCheckResponse(
            has_access=not reason, reason=reason, user_name=user_name, workflow_id=workflow_id
        )
