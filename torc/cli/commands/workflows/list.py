"""Defines the command `torc workflows list`."""

from collections.abc import Iterable
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, note
from torc.cli.render.tables import Column, local_time
from torc.client.environment import current_user
from torc.services.views import workflow_record

_COLUMNS = (
    "id",
    "name",
    Column("user", is_minor=True),
    "state",
    Column("total_jobs", "Jobs"),
    Column("unfinished_jobs", "Unfinished"),
    Column("timestamp", "Created", local_time),
    Column("description", is_minor=True),
)


@listing(_COLUMNS, empty="No workflows found.")
def command(
    all_users: Annotated[
        bool, typer.Option("-a", "--all-users", help="Everyone's in the namespace.")
    ] = False,
    archived_only: Annotated[
        bool, typer.Option("--archived-only", help="Only archived ones.")
    ] = False,
    include_archived: Annotated[
        bool, typer.Option("--include-archived", help="Archived ones too.")
    ] = False,
) -> Iterable[Record]:
    """List your workflows that are not archived.

    Example:
        torc workflows list --all-users --reverse-sort --limit 10
    """
    archived = archived_only or (None if include_archived else False)
    workflows, user = context.client().workflows(archived=archived), current_user()
    shown = [each for each in workflows if all_users or each.settings.user == user]
    if workflows and not shown:
        note(f"No workflow is {user}'s; --all-users lists those of other users.")
    return map(workflow_record, shown)
