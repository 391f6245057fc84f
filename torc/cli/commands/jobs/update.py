"""`torc jobs update`."""

import math
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.commands.jobs.get import show_job
from torc.cli.options import JobId
from torc.model.errors import InvalidInput
from torc.model.labels import labels_from_flags
from torc.model.units import parse_duration
from torc.services.checks import whole


def command(
    job_id: JobId,
    name: Annotated[str | None, typer.Option("-n", "--name", help="A new name.")] = None,
    command: Annotated[
        str | None, typer.Option("-c", "--command", help="A new command, for its next attempt.")
    ] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first.")] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Replace its labels. Repeat, or use commas."),
    ] = None,
    clear_labels: Annotated[
        bool, typer.Option("--clear-labels", help="Remove its labels.")
    ] = False,
    resource_requirements_id: Annotated[
        int | None, typer.Option(metavar="ID", help="Give it this requirement.")
    ] = None,
    runtime: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Change its requirement, for all jobs that have it."),
    ] = None,
    timeout: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Kill its later attempts after this long."),
    ] = None,
) -> None:
    """Change a job, in any state. A ready job moves to its new queue at once.

    Examples:
        torc jobs update 5 --label windows,gpu
        torc jobs update 5 --clear-labels --priority 10
    """
    if label and clear_labels:
        raise typer.BadParameter("give --label or --clear-labels, not both")
    labels = () if clear_labels else labels_from_flags(label) if label else None
    if {name, command, priority, labels, resource_requirements_id, runtime, timeout} == {None}:
        raise typer.BadParameter("give something to change")
    seconds = None if runtime is None else math.ceil(parse_duration(runtime))
    if seconds is not None:
        whole("--runtime, in seconds,", seconds, 1)  # Before the job is changed.
    client = context.client()
    shared_id = None if seconds is None else resource_requirements_id or _requirement_id(job_id)
    job = client.update_job(
        job_id,
        name=name,
        command=command,
        priority=priority,
        labels=labels,
        requirement_id=resource_requirements_id,
        timeout=timeout,
    )
    if shared_id:
        client.requirements.update(shared_id, runtime_seconds=seconds)
    show_job(job, f"Updated job {job.id}")


def _requirement_id(job_id: int) -> int:
    client = context.client()
    job = client.job(job_id)
    for row in client.requirements.all(job.workflow_id):
        if row.value.name == job.profile.requirement.name:
            return row.id
    raise InvalidInput(f"job {job_id} has its runtime from a resource tag, not a requirement")
