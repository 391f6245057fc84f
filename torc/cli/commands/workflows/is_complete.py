"""Defines the command `torc workflows is-complete`."""

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import show_record


def command(workflow_id: OptionalWorkflowId = None) -> None:
    """Say whether a workflow is canceled or has no unfinished job. That is not success.

    Example:
        torc workflows is-complete 1 -f json
    """
    workflow = context.client().workflow(pick_workflow(workflow_id))
    show_record({"is_complete": workflow.is_complete, "is_canceled": workflow.is_canceled})
