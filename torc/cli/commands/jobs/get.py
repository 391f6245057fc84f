"""Defines the command `torc jobs get`."""

from torc.cli import context
from torc.cli.job_arguments import (
    InWorkflow,
    JobArgument,
    look_up_jobs,
    show_each,
)
from torc.cli.render.output import show_record
from torc.model.records import Job
from torc.services.jobs.records import JobRecords
from torc.services.views import result_record


def command(job: JobArgument, workflow: InWorkflow = None) -> None:
    """Show a job, with its labels, dependencies, files and user data.

    Examples:
        torc jobs get 5
        torc jobs get train_3
    """
    jobs = look_up_jobs(job, workflow)
    show_each(job, jobs, JobRecords(context.store(), jobs[0].workflow_id).related, show_job)


def show_job(job: Job, text: str | None = None) -> None:
    """Print a job's record or, for people, `text` if it is given."""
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
