"""Defines the command `torc workflows reset-status`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import DryRun, NoPrompts, OptionalWorkflowId, confirm, pick_workflow
from torc.cli.resets import Force, Reinitialize, reset_and_show
from torc.services.reruns.resets import DID_NOT_SUCCEED, EVERY_JOB
from torc.util.text import counted


def command(
    workflow_id: OptionalWorkflowId = None,
    failed_only: Annotated[
        bool, typer.Option("--failed-only", help="Only the jobs that did not succeed.")
    ] = False,
    reinit: Reinitialize = False,
    force: Force = False,
    dry_run: DryRun = False,
    no_prompts: NoPrompts = False,
) -> None:
    """Make a workflow's jobs uninitialized, for `run`, `submit` or `reinit` to release.

    Example:
        torc workflows reset-status 1 --failed-only --reinit
    """
    workflow = context.client().workflow(pick_workflow(workflow_id))
    statuses = DID_NOT_SUCCEED if failed_only else EVERY_JOB
    jobs = counted(sum(workflow.counts[status] for status in statuses), "job")
    confirm(f"Reset {jobs} of workflow {workflow.id}?", no_prompts or dry_run)
    reset_and_show(workflow.id, status=statuses, reinit=reinit, force=force, dry_run=dry_run)
