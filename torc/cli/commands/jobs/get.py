"""`torc jobs get`."""

from torc.cli import context
from torc.cli.options import JobId
from torc.cli.render.output import show_record
from torc.model.records import Job
from torc.services.views import JobRecords, result_record


def command(job_id: JobId) -> None:
    """Show one job, with its labels, dependencies, files and user data.

    Example:
        torc jobs get 5
    """
    show_job(context.client().job(job_id))


def show_job(job: Job, text: str | None = None) -> None:
    record = JobRecords(context.store(), job.workflow_id).related(job)
    if context.output_format() == "table":
        record = {key: value for key, value in record.items() if value not in (None, [])}
        record.setdefault("labels", None)
        if text is None:
            record |= _last_result(job)
    show_record(record, text)


def _last_result(job: Job) -> dict[str, object]:
    for result in context.client().results(job.workflow_id, job_id=job.id):
        record = result_record(result)
        shown = ("return_code", "cause", "completion_time", "compute_node_id")
        logs = {"output": f"torc jobs logs {job.id} [--stderr]"}
        return {} if job.runner_id else {key: record[key] for key in shown if key in record} | logs
    return {}
