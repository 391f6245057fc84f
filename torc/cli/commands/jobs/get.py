"""`torc jobs get`."""

from torc.cli import context
from torc.cli.options import JobId
from torc.cli.output import show_record
from torc.client.views import JobRecords
from torc.model.records import Job


def command(job_id: JobId) -> None:
    """Show one job, with its labels, dependencies, files and user data.

    Example:
        torc jobs get 5
    """
    show_job(context.client().job(job_id))


def show_job(job: Job, text: str | None = None) -> None:
    record = JobRecords(context.store(), job.workflow_id).related(job, alone=True)
    if context.output_format() == "table":
        record = {key: value for key, value in record.items() if value not in (None, [])}
        record.setdefault("labels", None)
    show_record(record, text)
