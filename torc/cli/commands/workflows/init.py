"""Defines the command `torc workflows init`."""

from torc.cli import context
from torc.cli.options import DryRun, NoPrompts, OptionalWorkflowId, confirm, pick_workflow
from torc.cli.resets import Force, reset_and_show
from torc.services.reruns.resets import EVERY_JOB
from torc.util.text import counted


def command(
    workflow_id: OptionalWorkflowId = None,
    force: Force = False,
    dry_run: DryRun = False,
    no_prompts: NoPrompts = False,
) -> None:
    """Start a workflow from the beginning. Every job runs, and every action is due again.

    Example:
        torc workflows init 1
    """
    workflow = context.client().workflow(pick_workflow(workflow_id))
    if finished := workflow.total_jobs - workflow.unfinished_jobs:
        question = f"Run the {counted(finished, 'finished job')} of workflow {workflow.id} again?"
        confirm(question, no_prompts or dry_run)
    reset_and_show(workflow.id, status=EVERY_JOB, reinit=True, force=force, dry_run=dry_run)
