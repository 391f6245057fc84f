"""Defines the command `torc workflows list-actions`."""

from collections.abc import Iterator

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.services.workflows.actions import action_records

_COLUMNS = ("id", "trigger_type", "action_type", "executed", "scheduler", "commands")


@listing(_COLUMNS, empty="No actions found.")
def command(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List a workflow's actions, and whether each has fired.

    Example:
        torc workflows list-actions 1
    """
    return action_records(context.store(), pick_workflow(workflow_id))
