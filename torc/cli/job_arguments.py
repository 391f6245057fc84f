"""Defines the arguments that take jobs by id, name or glob."""

from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import Record, note, say, show_list, show_record
from torc.model.errors import InvalidInput
from torc.model.records import Job
from torc.services.checks import is_id
from torc.services.jobs.selecting import find_jobs

JobArgument = Annotated[str, typer.Argument(metavar="JOB", help="A job's id or name, or a glob.")]
JobArguments = Annotated[
    list[str], typer.Argument(metavar="JOB...", help="Jobs' ids or names, or globs.")
]
InWorkflow = Annotated[
    int | None,
    typer.Option("-w", "--workflow", metavar="WF", help="The workflow in which to look for names."),
]


def pick_jobs(references: Iterable[str], workflow_id: int | None = None) -> list[Job]:
    """List the jobs that a command is to change. Names must leave no doubt about the workflow."""
    return find_jobs(context.store(), context.caller(), references, workflow_id)


def pick_ids(flags: Iterable[str] | None, workflow_id: int | None) -> list[int]:
    """List the ids of the jobs that a repeated option gives, with commas or spaces between ids."""
    references: list[str] = []
    for flag in flags or ():
        words = flag.replace(",", " ").split()
        references += words if all(map(is_id, words)) else map(str.strip, flag.split(","))
    return [job.id for job in pick_jobs(references, workflow_id)]


def pick_job(reference: str, workflow_id: int | None = None) -> Job:
    """Return the one job that an argument must stand for."""
    job, *others = pick_jobs([reference], workflow_id)
    if others:
        raise InvalidInput(f"{reference!r} matches {len(others) + 1:,} jobs, but must match one")
    return job


def look_up_jobs(reference: str, workflow_id: int | None) -> list[Job]:
    """List the jobs that a command is to show. A name means the user's newest workflow with it."""
    if workflow_id is None and is_id(reference):
        return [context.client().job(int(reference))]
    jobs = find_jobs(context.store(), context.caller(), [reference], workflow_id, newest=True)
    if workflow_id is None:
        note(f"In workflow {jobs[0].workflow_id}")
    return jobs


def is_glob(reference: str, jobs: list[Job]) -> bool:
    """Whether jobs were found by a glob, so that a script expects a list however many there are."""
    return not is_id(reference) and jobs[0].name != reference


def show_each(
    reference: str, jobs: list[Job], record_of: Callable[[Job], Record], show: Callable[[Job], None]
) -> None:
    """Print jobs in turn for people, and otherwise one record or, for a glob, a list of them."""
    if context.output_format() == "table":
        for number, job in enumerate(jobs):
            if number:
                say()
            show(job)
    elif is_glob(reference, jobs):
        records = list(map(record_of, jobs))
        show_list(records, list({key: None for record in records for key in record}))
    else:
        show_record(record_of(jobs[0]))
