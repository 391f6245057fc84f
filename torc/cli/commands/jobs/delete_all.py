"""`torc jobs delete-all`."""

from torc.cli import context
from torc.cli.options import NoPrompts, OptionalWorkflowId, confirm, pick_workflow
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(workflow_id: OptionalWorkflowId = None, no_prompts: NoPrompts = False) -> None:
    """Delete all of a workflow's jobs, with their results.

    Example:
        torc jobs delete-all 1 --no-prompts
    """
    store, workflow_id = context.store(), pick_workflow(workflow_id)
    indexes = list(store.jobs.states(workflow_id).indexes())
    jobs = counted(len(indexes), "job")
    confirm(f"Delete the {jobs} of workflow {workflow_id}?", no_prompts, irreversible=True)
    store.jobs.delete(workflow_id, indexes)
    show_record({"status": "success", "count": len(indexes)}, f"Deleted {jobs}")
