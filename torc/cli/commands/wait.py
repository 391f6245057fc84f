"""Defines the command `torc wait`."""

import math
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.failures import show_failure_groups
from torc.cli.render.output import note, say, show_record
from torc.cli.render.progress_lines import count_jobs
from torc.cli.running import seconds_of, status_of
from torc.services import running
from torc.services.workflows.notifying import sending_notices
from torc.util.text import printable

TIMEOUT_EXIT_CODE = 124


def command(
    workflow_id: OptionalWorkflowId = None,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Give up after so long, with exit status 124."),
    ] = None,
) -> None:
    """Wait until a workflow has ended. Exits 1 unless every job succeeded.

    It runs no job itself. While the workflow cannot go on, it says why and keeps waiting.

    Examples:
        torc wait 1
        torc wait 1 --timeout 2h
    """
    store, seconds = context.store(), seconds_of("--timeout", timeout, least=0)
    workflow_id = pick_workflow(workflow_id)
    with sending_notices(store, context.settings(), workflow_id):
        workflow = running.wait_for_end(
            store,
            workflow_id,
            math.inf if seconds is None else seconds,
            on_stuck=lambda reason: note(printable(f"{reason.text} {reason.advice}")),
        )
    show_failure_groups(workflow, say if context.output_format() == "table" else note)
    record = {
        "workflow_id": workflow.id,
        "status": status_of(workflow),
        "jobs_by_status": workflow.counts,
        "flaky_jobs": workflow.flaky_jobs,
    }
    show_record(record, f"Workflow {workflow.id}: {count_jobs(workflow)}")
    if not workflow.has_succeeded:
        raise typer.Exit(1 if workflow.is_complete else TIMEOUT_EXIT_CODE)
