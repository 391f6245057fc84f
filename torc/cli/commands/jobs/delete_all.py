"""Defines the command `torc jobs delete-all`."""

from torc.cli import context
from torc.cli.options import NoPrompts, OptionalWorkflowId, confirm, pick_workflow
from torc.cli.render.output import show_record
from torc.services.jobs.editing import delete_all_jobs
from torc.util.text import counted


def command(workflow_id: OptionalWorkflowId = None, no_prompts: NoPrompts = False) -> None:
    """Delete all of a workflow's jobs, with their results.

    Example:
        torc jobs delete-all 1 --no-prompts
    """
    workflow = context.client().workflow(pick_workflow(workflow_id))
    question = f"Delete the {counted(workflow.total_jobs, 'job')} of workflow {workflow.id}?"
    confirm(question, no_prompts, irreversible=True)
    count = delete_all_jobs(context.store(), workflow.id)
    show_record({"status": "success", "count": count}, f"Deleted {counted(count, 'job')}")
