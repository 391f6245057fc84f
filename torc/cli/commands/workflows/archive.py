"""Defines the command `torc workflows archive`."""

from typing import Annotated, Literal

import typer

from torc.cli import context
from torc.cli.options import WorkflowIds
from torc.cli.render.output import show_record


def command(
    archived: Annotated[
        Literal["true", "false"], typer.Argument(metavar="true|false", help="Whether to hide them.")
    ],
    workflow_ids: WorkflowIds,
) -> None:
    """Hide workflows from `workflows list`, or show them again.

    Example:
        torc workflows archive true 1 2
    """
    client, is_archived = context.client(), archived == "true"
    ids = [client.workflow(workflow_id).id for workflow_id in dict.fromkeys(workflow_ids)]
    for workflow_id in ids:
        client.update_workflow(workflow_id, is_archived=is_archived)
    verb = "Archived" if is_archived else "Unarchived"
    text = "\n".join(f"{verb} workflow {workflow_id}" for workflow_id in ids)
    show_record({"status": "success", "workflow_ids": ids, "is_archived": is_archived}, text)
