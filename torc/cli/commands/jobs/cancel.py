"""`torc jobs cancel`."""

from torc.cli import context
from torc.cli.options import JobIds
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(job_ids: JobIds) -> None:
    """Cancel unfinished jobs. Their dependents are treated as after a failure.

    Example:
        torc jobs cancel 5 6
    """
    canceled = context.client().cancel_jobs(job_ids)
    text = f"Canceled {counted(len(canceled), 'job')}"
    show_record({"status": "success", "canceled": canceled}, text)
