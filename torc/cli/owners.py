"""Asks before a command changes another user's workflow."""

import os
import sys
from collections.abc import Callable
from functools import cache

import typer

from torc.client.client import Client
from torc.model.errors import Conflict, NotFound
from torc.util.text import printable


def owner_check(client: Client) -> Callable[[int], None]:
    """Return a check for `Client.before_change`, which asks once for each workflow."""

    @cache
    def check(workflow_id: int) -> None:
        # Jobs and actions speak for their workflow, whichever user their runner has.
        if os.environ.get("TORC_WORKFLOW_ID") == str(workflow_id):
            return
        try:
            settings = client.workflow(workflow_id).settings
        except NotFound:
            return  # The change itself says so, or removes what is left of a draft.
        if settings.user in ("", client.caller.user):
            return
        whose = f"Workflow {workflow_id} ({settings.name}) belongs to {settings.user}"
        if not sys.stdin.isatty():
            raise Conflict(f"{whose}; pass --force to change it anyway")
        typer.confirm(printable(f"{whose}. Change it anyway?"), abort=True, err=True)

    return check
