"""List and change the JSON values that a workflow's jobs read and write.

Example:
    torc user-data update 3 --data '{"rate": 0.2}'
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

import typer

from torc.cli import context
from torc.cli.job_arguments import pick_job
from torc.cli.options import (
    NoPrompts,
    OptionalWorkflowId,
    WorkflowId,
    confirm,
    json_value,
    pick_workflow,
)
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, show_record
from torc.cli.row_commands import Kind, given, row_commands, show_row, used_by
from torc.model.records import Row
from torc.model.workflow import UserData
from torc.services.reruns.links import read_links
from torc.services.views import row_record
from torc.util.text import counted

Truth = Literal["true", "false"]
Data = Annotated[str | None, typer.Option("-d", "--data", metavar="JSON", help="`-` is stdin.")]
Consumer = Annotated[str | None, typer.Option(metavar="JOB", help="A job that reads it.")]
Producer = Annotated[str | None, typer.Option(metavar="JOB", help="A job that writes it.")]


def _fields(
    name: Annotated[str | None, typer.Option("-n", "--name", help="Its name.")] = None,
    data: Data = None,
    ephemeral: Annotated[Truth | None, typer.Option(help="Clear it between runs.")] = None,
) -> dict[str, Any]:
    fields = given(name=name, is_ephemeral=ephemeral and ephemeral == "true")
    return fields if data is None else fields | {"data": json_value(data, "--data")}


def _narrowing(
    rows: Iterable[Row[UserData]],
    name: Annotated[str | None, typer.Option(help="Only with this name.")] = None,
    is_ephemeral: Annotated[Truth | None, typer.Option(help="Only (not) ephemeral.")] = None,
    consumer_job_id: Consumer = None,
    producer_job_id: Producer = None,
) -> Iterable[Row[UserData]]:
    rows = used_by(rows, consumer_job_id, "input_user_data")
    return (
        row
        for row in used_by(rows, producer_job_id, "output_user_data")
        if name in (None, row.value.name)
        and is_ephemeral in (None, str(row.value.is_ephemeral).lower())
    )


def _create(
    name: Annotated[str, typer.Option("-n", "--name", help="Its name.")],
    workflow_id: OptionalWorkflowId = None,
    data: Data = None,
    ephemeral: Annotated[bool, typer.Option("--ephemeral", help="Clear it between runs.")] = False,
    consumer_job_id: Consumer = None,
    producer_job_id: Producer = None,
) -> None:
    """Add a user data record to a workflow.

    Example:
        torc user-data create 1 -n settings -d '{"rate": 0.1}' --consumer-job-id 5
    """
    value = UserData(name, None if data is None else json_value(data, "--data"), ephemeral)
    workflow_id = pick_workflow(workflow_id)
    reader, writer = (
        None if job is None else pick_job(job, workflow_id).id
        for job in (consumer_job_id, producer_job_id)
    )
    row = context.client().user_data.add(workflow_id, value, reader_id=reader, writer_id=writer)
    show_row(_KIND, row, "Created")


_KIND = Kind(
    "user-data",
    "user_data",
    "user data record",
    UserData,
    ["id", "name", "is_ephemeral", "data"],
    _narrowing,
    _fields,
    """--data '{"rate": 0.2}'""",
)
app = row_commands(_KIND, _create)


@app.command()
def delete_all(workflow_id: WorkflowId, no_prompts: NoPrompts = False) -> None:
    """Delete all of a workflow's user data.

    Example:
        torc user-data delete-all 1
    """
    confirm(f"Delete all user data of workflow {workflow_id}?", no_prompts)
    rows = context.client().user_data.delete_all(workflow_id)
    records = counted(len(rows), _KIND.noun)
    show_record({"status": "success", "deleted": [row.id for row in rows]}, f"Deleted {records}")


@app.command()
@listing(["id", "name"], empty="No user data is missing.")
def list_missing(workflow_id: OptionalWorkflowId = None) -> Iterable[Record]:
    """List the records that a job reads, that no job writes, and that have no data.

    Example:
        torc user-data list-missing 1
    """
    sources = read_links(
        context.store(), context.caller(), pick_workflow(workflow_id)
    ).user_data.sources()
    return (row_record(row) for row in sources if row.value.data is None)
