"""Defines the command `torc why`."""

from contextlib import suppress
from typing import Annotated

import msgspec
import typer

from torc.cli import context
from torc.cli.job_arguments import (
    is_glob,
    look_up_jobs,
    show_each,
)
from torc.cli.render.output import Record, note, say, show_list
from torc.model.errors import NotFound
from torc.model.records import Job
from torc.model.units import format_duration
from torc.services.checks import is_id
from torc.services.explain import Reason, Situation, why_job
from torc.util.text import printable


def command(
    job: Annotated[
        str | None, typer.Argument(metavar="[JOB]", help="A job's id or name, or a glob.")
    ] = None,
    workflow_id: Annotated[
        int | None,
        typer.Option(
            "-w", "--workflow", metavar="ID", help="The workflow to explain, or the job's."
        ),
    ] = None,
) -> None:
    """Say why a job or a workflow waits, and what to do about it.

    Examples:
        torc why 42
        torc why report
        torc why --workflow 1
    """
    if job is None and workflow_id is None:
        raise typer.BadParameter("give a job, or --workflow ID")
    store, is_for_people = context.store(), context.output_format() == "table"
    if job is not None:
        jobs = look_up_jobs(job, workflow_id)

        def record(each: Job) -> Record:
            named = {"job_id": each.id, "job_name": each.name} if is_glob(job, jobs) else {}
            return named | msgspec.structs.asdict(why_job(store, each.id))

        show_each(job, jobs, record, lambda each: _say(why_job(store, each.id)))
        if is_for_people and is_id(job) and workflow_id is None:
            _warn_of_namesake(int(job))
        return
    assert workflow_id is not None
    situation = Situation(store, context.client().workflow(workflow_id))
    if not is_for_people:
        show_list(map(msgspec.structs.asdict, situation.reasons()), Reason.__struct_fields__)
        return
    for reason in situation.reasons():
        _say(reason)
    if seconds := situation.seconds_left():
        say(f"It should finish in about {format_duration(max(seconds, 1))}.")


def _say(reason: Reason) -> None:
    say(printable(reason.text), color="yellow" if reason.is_stuck else None)
    if reason.advice:
        say(f"  {printable(reason.advice)}")


def _warn_of_namesake(number: int) -> None:
    """Point to the workflow with this id, since most commands take a workflow in this place."""
    client = context.client()
    with suppress(NotFound):
        if (own := client.job(number).workflow_id) != client.workflow(number).id:
            note(f"That job is in workflow {own}. For workflow {number}: `torc why -w {number}`.")
