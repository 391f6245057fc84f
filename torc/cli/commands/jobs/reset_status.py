"""Defines the command `torc jobs reset-status`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.job_arguments import (
    pick_jobs,
)
from torc.cli.options import DryRun, NoPrompts, StatusFilter, confirm, pick_workflow
from torc.cli.resets import Force, Reinitialize, reset_and_show
from torc.model.errors import NotFound
from torc.services.checks import job_statuses
from torc.util.text import counted


def command(
    jobs: Annotated[
        list[str] | None, typer.Argument(metavar="[JOB...]", help="Ids, names or globs.")
    ] = None,
    status: StatusFilter = None,
    return_code: Annotated[
        int | None, typer.Option(help="The jobs whose current result has this code.")
    ] = None,
    workflow_id: Annotated[
        int | None,
        typer.Option("-w", "--workflow", "--workflow-id", metavar="WF", help="The jobs' workflow."),
    ] = None,
    reinit: Reinitialize = False,
    dry_run: DryRun = False,
    force: Force = False,
    no_prompts: NoPrompts = False,
) -> None:
    """Have some jobs run again. What depends on them follows when the next run begins.

    Examples:
        torc jobs reset-status 5 6 --reinit
        torc jobs reset-status --workflow-id 1 --return-code 137 --dry-run
    """
    if sum((bool(jobs), bool(status), return_code is not None)) != 1:
        raise typer.BadParameter("give exactly one of: jobs, --status, --return-code")
    client = context.client()
    chosen = pick_jobs(jobs or (), workflow_id)
    job_ids = [job.id for job in chosen]
    if chosen:
        workflow_id = chosen[0].workflow_id
    workflow = client.workflow(pick_workflow(workflow_id))
    if return_code is not None:
        job_ids = [each.job_id for each in client.results(workflow.id, return_code=return_code)]
    count = len(job_ids) + sum(workflow.counts[s] for s in job_statuses(status or ()))
    if not count:
        raise NotFound(f"no job of workflow {workflow.id} matches")
    confirm(f"Reset {counted(count, 'job')} of workflow {workflow.id}?", no_prompts or dry_run)
    reset_and_show(
        workflow.id,
        status=status or (),
        job_ids=job_ids,
        reinit=reinit,
        force=force,
        dry_run=dry_run,
    )
