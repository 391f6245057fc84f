"""Defines the command `torc jobs cancel`."""

from torc.cli import context
from torc.cli.job_arguments import (
    InWorkflow,
    JobArguments,
    pick_jobs,
)
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(jobs: JobArguments, workflow: InWorkflow = None) -> None:
    """Cancel unfinished jobs. Their dependents are treated as after a failure.

    Examples:
        torc jobs cancel 5 6
        torc jobs cancel 'train_*' -w 1
    """
    canceled = context.client().cancel_jobs(job.id for job in pick_jobs(jobs, workflow))
    text = f"Canceled {counted(len(canceled), 'job')}"
    show_record({"status": "success", "canceled": canceled}, text)
