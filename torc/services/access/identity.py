"""Finds out who holds a token, and decides what they may read and change."""

import hmac
from contextlib import suppress
from typing import NamedTuple

from torc.model.errors import NotFound, TorcError
from torc.model.http_servers import DOCUMENT, JOB_TOKEN_PREFIX, HttpServers
from torc.services.access.users import Role, get_user, user_with
from torc.services.caller import CallingAttempt
from torc.services.checks import is_id
from torc.store import NAMESPACE, Store


class Forbidden(TorcError):
    """The caller is known, but may not do this."""


class Identity(NamedTuple):
    """Who is calling: a user, or a running job, which acts for the owner of its workflow."""

    name: str
    role: Role
    workflow_id: int | None = None
    """The only workflow that a job may read and change."""
    attempt: CallingAttempt | None = None

    def require_user(self) -> None:
        """Raise Forbidden for a job."""
        if self.workflow_id is not None:
            raise Forbidden(f"a job's token is good only for its workflow, {self.workflow_id}")

    def require_member(self) -> None:
        """Raise Forbidden for a viewer."""
        if self.role == "viewer":
            raise Forbidden(f"{self.name} is a viewer, and may change nothing")

    def require_admin(self) -> None:
        """Raise Forbidden for all but an admin."""
        self.require_user()
        if self.role != "admin":
            raise Forbidden(f"only an admin may do this, and {self.name} is a {self.role}")

    def require_reader(self, workflow_id: int) -> None:
        """Raise Forbidden unless the caller may read a workflow. Every user may."""
        if workflow_id != self.workflow_id:
            self.require_user()

    def require_owner(self, store: Store, workflow_id: int) -> None:
        """Raise Forbidden unless the caller may change a workflow."""
        self.require_reader(workflow_id)
        self.require_member()
        owner = store.workflows.get(workflow_id).settings.user
        if self.role != "admin" and owner != self.name:
            raise Forbidden(f"only {owner} or an admin may change workflow {workflow_id}")


def identify(store: Store, token: str) -> Identity | None:
    """Return who holds a token, or None if it is no user's and no running attempt's."""
    if token.startswith(JOB_TOKEN_PREFIX):
        with suppress(NotFound):
            return _identify_job(store, token)
    user = user_with(store, token)
    return Identity(user.name, user.role) if user else None


def why_not_owner(store: Store, user_name: str, workflow_id: int) -> str | None:
    """Say why a user may not change a workflow, or return None if the user may."""
    if not (user := get_user(store, user_name)):
        return f"there is no user {user_name!r}"
    try:
        Identity(user.name, user.role).require_owner(store, workflow_id)
    except Forbidden as refusal:
        return str(refusal)
    return None


def _identify_job(store: Store, token: str) -> Identity | None:
    job_id = token.removeprefix(JOB_TOKEN_PREFIX).partition("_")[0]
    if not (is_id(job_id) and (known := store.documents.get(NAMESPACE, DOCUMENT, HttpServers))):
        return None
    workflow_id, index = store.jobs.locate(int(job_id))
    if not (running := store.jobs.running_claim(workflow_id, index)):
        return None
    claim_token, attempt = running
    if not hmac.compare_digest(token.encode(), known.job_token(int(job_id), claim_token).encode()):
        return None
    owner = store.workflows.get(workflow_id).settings.user
    return Identity(owner, "member", workflow_id, CallingAttempt(int(job_id), *attempt))
