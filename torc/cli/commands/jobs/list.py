"""Defines the command `torc jobs list`."""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from torc.cli import context
from torc.cli.job_arguments import (
    pick_jobs,
)
from torc.cli.options import OptionalWorkflowId, StatusFilter, pick_workflow
from torc.cli.render.listing import WHOLE, Columns, Page, listing, marking_flaky
from torc.cli.render.output import Record
from torc.cli.render.tables import Column
from torc.model.labels import labels_from_flags
from torc.model.states import FAILURES
from torc.services.jobs.records import JobRecords


def _columns(arguments: dict[str, Any]) -> Columns:
    related = [Column("depends_on_job_ids", "Depends On")] * arguments["include_relationships"]
    return [
        "id",
        "name",
        "status",
        Column("priority", is_minor=True),
        "labels",
        *related,
        "command",
    ]


@listing(_columns, empty="No jobs found.")
def command(
    workflow_id: OptionalWorkflowId = None,
    status: StatusFilter = None,
    name: Annotated[
        list[str] | None,
        typer.Option("-n", "--name", metavar="GLOB", help="Only jobs with such a name. Repeat."),
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="As --status failed,terminated,pending_failed.")
    ] = False,
    flaky: Annotated[
        bool, typer.Option("--flaky", help="Only jobs that passed only on a retry.")
    ] = False,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Only jobs with this label. Repeat, or use commas."),
    ] = None,
    upstream_job_id: Annotated[
        str | None, typer.Option(metavar="JOB", help="Only jobs that depend directly on this one.")
    ] = None,
    include_relationships: Annotated[
        bool,
        typer.Option("--include-relationships", help="Add dependencies, files and user data."),
    ] = False,
    page: Page = WHOLE,
) -> Iterable[Record]:
    """List a workflow's jobs.

    Examples:
        torc jobs list 1 --status failed,canceled
        torc jobs list 1 --name 'train_*'
        torc jobs list 1 --sort-by priority --reverse-sort --limit 20
    """
    client, workflow_id = context.client(), pick_workflow(workflow_id)
    upstream = upstream_job_id and [job.id for job in pick_jobs([upstream_job_id], workflow_id)]
    jobs = client.jobs(
        workflow_id,
        status=[*(status or ()), *(FAILURES if failed else ())],
        labels=labels_from_flags(label or ()),
        name=name or (),
        upstream_job_id=upstream or None,
        flaky=flaky,
        **page,
    )
    records = JobRecords(client.store, workflow_id)
    return marking_flaky(map(records.related if include_relationships else records.plain, jobs))
