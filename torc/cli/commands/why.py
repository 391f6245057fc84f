"""`torc why`."""

from contextlib import suppress
from typing import Annotated

import msgspec
import typer

from torc.cli import context
from torc.cli.render.output import note, say, show_list, show_record
from torc.model.errors import NotFound
from torc.model.units import format_duration
from torc.services.explain import Reason, Situation, why_job
from torc.util.text import printable


def command(
    job_id: Annotated[int | None, typer.Argument(metavar="[JOB]", help="The job's id.")] = None,
    workflow_id: Annotated[
        int | None, typer.Option("-w", "--workflow", metavar="ID", help="Explain a whole workflow.")
    ] = None,
) -> None:
    """Say why a job or a workflow waits, and what to do about it.

    Examples:
        torc why 42
        torc why --workflow 1
    """
    if (job_id is None) == (workflow_id is None):
        raise typer.BadParameter("give either a job's id or --workflow ID")
    store, is_for_people = context.store(), context.output_format() == "table"
    if job_id is not None:
        reason = why_job(store, job_id)
        _say(reason) if is_for_people else show_record(msgspec.structs.asdict(reason))
        if is_for_people:
            _warn_of_namesake(job_id)
        return
    assert workflow_id is not None
    situation = Situation(store, store.workflows.get(workflow_id))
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
    """Most commands take a workflow's id in this place."""
    client = context.client()
    with suppress(NotFound):
        if (own := client.job(number).workflow_id) != client.workflow(number).id:
            note(f"That job is in workflow {own}. For workflow {number}: `torc why -w {number}`.")
