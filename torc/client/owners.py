"""Keeps a process with direct access to the broker from changing another user's workflow."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING

from torc.client.environment import current_user
from torc.model.errors import Conflict, NotFound
from torc.services.checks import is_id
from torc.services.workflows.lifecycle import get_workflow

if TYPE_CHECKING:
    from torc.store import Store


def owner_check(store: "Store", on_foreign: Callable[[str], None]) -> Callable[[int], None]:
    """Return a check for `Client.before_change`, which looks once at each workflow's owner.

    `on_foreign` is told in a sentence whose workflow it is, and raises to prevent the change.
    """

    @lru_cache(1024)
    def check(workflow_id: int, user: str, calling_workflow: str) -> None:
        try:
            settings = get_workflow(store, workflow_id).settings
        except NotFound:
            return  # The change itself says so, or removes what is left of a draft.
        if settings.user not in ("", user) and settings.user != _owner(store, calling_workflow):
            on_foreign(f"Workflow {workflow_id} ({settings.name}) belongs to {settings.user}")

    # Jobs and actions speak for their workflow's owner, whichever user their runner has.
    return lambda changed: check(changed, current_user(), os.environ.get("TORC_WORKFLOW_ID", ""))


def refuse_foreign(whose: str) -> None:
    """Refuse to change another user's workflow, since a program cannot be asked."""
    raise Conflict(f"{whose}; use Client(force=True) to change it anyway")


def _owner(store: "Store", workflow_id: str) -> str | None:
    with suppress(NotFound):
        return get_workflow(store, int(workflow_id)).settings.user if is_id(workflow_id) else None
    return None
