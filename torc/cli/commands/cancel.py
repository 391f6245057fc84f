"""Defines the command `torc cancel`."""

from torc.cli import context
from torc.cli.options import NoPrompts, OptionalWorkflowId, confirm, pick_workflow
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(workflow_id: OptionalWorkflowId = None, no_prompts: NoPrompts = False) -> None:
    """Stop a workflow's running jobs, and cancel the waiting ones and its allocations.

    `torc rerun` takes it up again.

    Example:
        torc cancel 1
    """
    client = context.client()
    workflow = client.workflow(pick_workflow(workflow_id))
    jobs = counted(workflow.unfinished_jobs, "unfinished job")
    confirm(f"Cancel workflow {workflow.id} ({workflow.settings.name}), with {jobs}?", no_prompts)
    allocations = client.cancel(workflow.id)
    record = {
        "workflow_id": workflow.id,
        "status": "success",
        "canceled_jobs": workflow.unfinished_jobs,
        "canceled_allocations": allocations,
    }
    also = f" and {counted(allocations, 'allocation')}" if allocations else ""
    text = f"Canceled workflow {workflow.id}, with {jobs}{also}"
    has_ended = not (allocations or client.workflow(workflow.id).is_canceled)
    show_record(record, f"Workflow {workflow.id} has already ended" if has_ended else text)
