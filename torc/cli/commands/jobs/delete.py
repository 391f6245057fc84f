"""`torc jobs delete`."""

from torc.cli import context
from torc.cli.options import JobIds
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(job_ids: JobIds) -> None:
    """Delete jobs with their results. Running ones are stopped; no job waits for them any more.

    Example:
        torc jobs delete 5 6
    """
    context.client().delete_jobs(job_ids)
    deleted = sorted(set(job_ids))
    show_record(
        {"status": "success", "deleted": deleted}, f"Deleted {counted(len(deleted), 'job')}"
    )
