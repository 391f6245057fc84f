"""Defines the command `torc workflows get`."""

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import show_record
from torc.services.views import workflow_record


def command(workflow_id: OptionalWorkflowId = None) -> None:
    """Show a workflow's settings.

    Example:
        torc workflows get 1 -f json
    """
    show_record(workflow_record(context.client().workflow(pick_workflow(workflow_id))))
