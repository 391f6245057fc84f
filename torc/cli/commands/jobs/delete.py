"""Defines the command `torc jobs delete`."""

from torc.cli import context
from torc.cli.job_arguments import (
    InWorkflow,
    JobArguments,
    pick_jobs,
)
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(jobs: JobArguments, workflow: InWorkflow = None) -> None:
    """Delete jobs with their results, stopping any that run. Others inherit their dependencies.

    Example:
        torc jobs delete 5 6
    """
    deleted = [job.id for job in pick_jobs(jobs, workflow)]
    context.client().delete_jobs(deleted)
    show_record(
        {"status": "success", "deleted": deleted}, f"Deleted {counted(len(deleted), 'job')}"
    )
