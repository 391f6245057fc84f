"""List what links a workflow's jobs: other jobs, files and user data.

Example:
    torc job-dependencies job-job 1
"""

from collections.abc import Iterator
from itertools import starmap

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.services.jobs.relationships import file_relationships, user_data_relationships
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
    return file_relationships(context.store(), pick_workflow(workflow_id))


@app.command()
@listing(["user_data_id", "user_data_name", *_USERS], empty="None found.")
def job_user_data(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List each user data record with the jobs that write and read it.

    Example:
        torc job-dependencies job-user-data 1
    """
    return user_data_relationships(context.store(), pick_workflow(workflow_id))
