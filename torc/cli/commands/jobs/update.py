"""Defines the command `torc jobs update`."""

import math
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.commands.jobs.get import show_job
from torc.cli.job_arguments import (
    InWorkflow,
    JobArgument,
    is_glob,
    pick_ids,
    pick_jobs,
)
from torc.cli.render.output import show_record
from torc.model.errors import InvalidInput
from torc.model.labels import labels_from_flags
from torc.model.records import Job
from torc.model.units import parse_duration
from torc.services.checks import whole
from torc.util.text import counted


def command(
    job: JobArgument,
    workflow: InWorkflow = None,
    with_labels: Annotated[
        str | None,
        typer.Option(metavar="LABELS", help="Only the jobs with exactly these, or '' for none."),
    ] = None,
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
    depends_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="JOBS", help="Replace the jobs that it waits for. Repeat, or use commas."
        ),
    ] = None,
    clear_depends_on: Annotated[
        bool, typer.Option("--clear-depends-on", help="Have it wait only for its inputs.")
    ] = False,
) -> None:
    """Change a job, or all that a glob matches. A ready job moves to its new queue at once.

    Dependencies can only change while a job is uninitialized: in a held workflow, or after
    `torc jobs reset-status`. All else can change in any state.

    Examples:
        torc jobs update 5 --label windows,gpu
        torc jobs update 'train_*' --clear-labels --priority 10
        torc jobs update '*' -w 1 --with-labels windwos --label windows
        torc jobs update report --depends-on 'train_*'
    """
    if label and clear_labels:
        raise typer.BadParameter("give --label or --clear-labels, not both")
    labels = () if clear_labels else labels_from_flags(label) if label else None
    if depends_on and clear_depends_on:
        raise typer.BadParameter("give --depends-on or --clear-depends-on, not both")
    others = {name, command, priority, labels, resource_requirements_id, runtime, timeout}
    is_rewired = bool(depends_on or clear_depends_on)
    if others == {None} and not is_rewired:
        raise typer.BadParameter("give something to change")
    client, jobs = context.client(), pick_jobs([job], workflow)
    if with_labels is not None:
        jobs = _labeled(jobs, with_labels)
    seconds, shared_ids = None, []
    if runtime is not None:  # It is checked before a job is changed.
        seconds = whole("--runtime, in seconds,", math.ceil(parse_duration(runtime)), 1)
        shared_ids = [resource_requirements_id] if resource_requirements_id else _requirements(jobs)
    job_ids = [each.id for each in jobs]
    client.update_jobs(
        job_ids,
        name=name,
        command=command,
        priority=priority,
        labels=labels,
        requirement_id=resource_requirements_id,
        timeout=timeout,
        depends_on_job_ids=pick_ids(depends_on, jobs[0].workflow_id) if is_rewired else None,
    )
    for shared_id in shared_ids:
        client.requirements.update(shared_id, runtime_seconds=seconds)
    if is_glob(job, jobs):
        record = {"status": "success", "updated": job_ids}
        show_record(record, f"Updated {counted(len(jobs), 'job')}")
    else:
        show_job(client.job(job_ids[0]), f"Updated job {job_ids[0]}")


def _labeled(jobs: list[Job], flag: str) -> list[Job]:
    """Keep the jobs that have exactly the labels of a flag. There must be one."""
    wanted = labels_from_flags([flag]) if flag else ()
    if not (kept := [job for job in jobs if job.profile.labels == wanted]):
        raise InvalidInput(f"none of those jobs has exactly the labels {flag!r}")
    return kept


def _requirements(jobs: list[Job]) -> list[int]:
    """List the ids of the requirements of jobs of one workflow."""
    ids = {row.value.name: row.id for row in context.client().requirements.all(jobs[0].workflow_id)}
    for job in jobs:
        if job.profile.requirement.name not in ids:
            raise InvalidInput(
                f"job {job.id} has its runtime from a resource tag, not a requirement"
            )
    return sorted({ids[job.profile.requirement.name] for job in jobs})
