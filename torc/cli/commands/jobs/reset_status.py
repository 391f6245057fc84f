"""`torc jobs reset-status`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import DryRun, NoPrompts, StatusFilter, confirm, pick_workflow
from torc.cli.resets import Force, Reinitialize, reset_and_show
from torc.model.errors import NotFound
from torc.services.checks import job_statuses
from torc.util.text import counted


def command(
    job_ids: Annotated[
        list[int] | None, typer.Argument(metavar="[JOB...]", help="Jobs of one workflow.")
    ] = None,
    status: StatusFilter = None,
    return_code: Annotated[
        int | None, typer.Option(help="The jobs whose current result has this code.")
    ] = None,
    workflow_id: Annotated[
        int | None, typer.Option(metavar="WF", help="For --status and --return-code.")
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
    if sum((bool(job_ids), bool(status), return_code is not None)) != 1:
        raise typer.BadParameter("give exactly one of: job ids, --status, --return-code")
    client = context.client()
    if job_ids and workflow_id is None:
        workflow_id = client.job(job_ids[0]).workflow_id
    workflow = client.workflow(pick_workflow(workflow_id))
    if return_code is not None:
        job_ids = [each.job_id for each in client.results(workflow.id, return_code=return_code)]
    count = len(set(job_ids or ())) + sum(workflow.counts[s] for s in job_statuses(status or ()))
    if not count:
        raise NotFound(f"no job of workflow {workflow.id} matches")
    confirm(f"Reset {counted(count, 'job')} of workflow {workflow.id}?", no_prompts or dry_run)
    reset_and_show(
        workflow.id,
        status=status or (),
        job_ids=job_ids or (),
        reinit=reinit,
        force=force,
        dry_run=dry_run,
    )
