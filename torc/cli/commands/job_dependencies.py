"""List what links a workflow's jobs: other jobs, files and user data.

Example:
    torc job-dependencies job-job 1
"""

from collections.abc import Iterator
from itertools import product, starmap
from typing import Any

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.model.records import Job
from torc.services.reruns.links import Linked, read_links
from torc.services.views import dependency_record

app = typer.Typer()

_USERS = ("producer_job_id", "producer_job_name", "consumer_job_id", "consumer_job_name")


@app.command()
@listing(["job_id", "job_name", "depends_on_job_id", "depends_on_job_name"], empty="None found.")
def job_job(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List each job with each job that it waits for.

    Example:
        torc job-dependencies job-job 1 -f csv
    """
    return starmap(dependency_record, context.client().dependencies(pick_workflow(workflow_id)))


@app.command()
@listing(["file_id", "file_name", "file_path", *_USERS], empty="None found.")
def job_file(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List each file with the jobs that write and read it.

    Example:
        torc job-dependencies job-file 1
    """
    workflow_id = pick_workflow(workflow_id)
    files = read_links(context.store(), context.caller(), workflow_id).files
    return _users(workflow_id, files, "file", "name", "path")


@app.command()
@listing(["user_data_id", "user_data_name", *_USERS], empty="None found.")
def job_user_data(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List each user data record with the jobs that write and read it.

    Example:
        torc job-dependencies job-user-data 1
    """
    workflow_id = pick_workflow(workflow_id)
    records = read_links(context.store(), context.caller(), workflow_id).user_data
    return _users(workflow_id, records, "user_data", "name")


def _named(role: str, job: Job | None) -> dict[str, Any]:
    return {f"{role}_id": job and job.id, f"{role}_name": job and job.name}


def _users(workflow_id: int, linked: Linked[Any], prefix: str, *fields: str) -> Iterator[Record]:
    jobs = {job.index: job for job in (context.client().jobs(workflow_id) if linked.rows else ())}
    for position, row in linked.rows.items():
        own = {"workflow_id": workflow_id, f"{prefix}_id": row.id}
        own |= {f"{prefix}_{field}": getattr(row.value, field) for field in fields}
        sides = (users.get(position, [-1]) for users in (linked.writers, linked.readers))
        for writer, reader in product(*sides):
            producer, consumer = jobs.get(writer), jobs.get(reader)
            if producer or consumer:
                yield own | _named("producer_job", producer) | _named("consumer_job", consumer)
