"""Defines the command `torc workflows reinit`."""

from torc.cli.options import DryRun, OptionalWorkflowId, pick_workflow
from torc.cli.resets import Force, reset_and_show


def command(
    workflow_id: OptionalWorkflowId = None, force: Force = False, dry_run: DryRun = False
) -> None:
    """Begin a new run of what has changed, was interrupted or was reset, and of its dependents.

    A job that failed and has not changed stays failed; `torc rerun` takes those too.

    Example:
        torc workflows reinit 1 --dry-run
    """
    reset_and_show(pick_workflow(workflow_id), reinit=True, force=force, dry_run=dry_run)
