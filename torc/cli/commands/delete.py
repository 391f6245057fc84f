"""Defines the command `torc delete`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import WorkflowIds, confirm
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(
    workflow_ids: WorkflowIds,
    no_prompts: Annotated[
        bool, typer.Option("--no-prompts", "--force", help="Do not ask for confirmation.")
    ] = False,
) -> None:
    """Stop workflows and remove them, with their results. Log files stay.

    Example:
        torc delete 1 2 --no-prompts
    """
    client = context.client()
    workflows = [client.workflow(workflow_id) for workflow_id in dict.fromkeys(workflow_ids)]
    named = ", ".join(
        f"workflow {each.id} ({each.settings.name}, {counted(each.total_jobs, 'job')})"
        for each in workflows
    )
    confirm(f"Delete {named}?", no_prompts, irreversible=True)
    for workflow in workflows:
        client.delete(workflow.id)
    ids = [workflow.id for workflow in workflows]
    text = "\n".join(f"Deleted workflow {workflow_id}" for workflow_id in ids)
    show_record({"status": "success", "deleted": ids}, text)
