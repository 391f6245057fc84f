"""List and change the files that a workflow's jobs read and write. No file on disk is touched.

Example:
    torc files list 1
"""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.cli.render.tables import Column, local_time
from torc.cli.row_commands import Kind, given, row_commands, used_by
from torc.model.records import Row
from torc.model.workflow import File
from torc.services.reruns.links import read_links
from torc.services.views import row_record, timestamp


def _fields(
    name: Annotated[str | None, typer.Option("-n", "--name", help="Its name.")] = None,
    path: Annotated[str | None, typer.Option("-p", "--path", help="As jobs see it.")] = None,
) -> dict[str, Any]:
    return given(name=name, path=path)


def _narrowing(
    rows: Iterable[Row[File]],
    produced_by_job_id: Annotated[
        str | None, typer.Option(metavar="JOB", help="Only this job's outputs.")
    ] = None,
) -> Iterable[Row[File]]:
    return used_by(rows, produced_by_job_id, "output_files")


_COLUMNS = (
    "id",
    "name",
    "path",
    Column("st_mtime", "Modified", lambda at: local_time(timestamp(at) or "")),
)

app = row_commands(
    Kind("files", "files", "file", File, _COLUMNS, _narrowing, _fields, "-n raw -p data/raw.csv")
)


@app.command()
@listing(["id", "name", "path", "exists"], empty="No job needs a file that no job writes.")
def list_required_existing(workflow_id: OptionalWorkflowId = None) -> Iterable[Record]:
    """List the files that must exist before the run, since no job writes them.

    Example:
        torc files list-required-existing 1
    """
    links = read_links(context.store(), context.caller(), pick_workflow(workflow_id))
    return (
        row_record(links.files.rows[position]) | {"exists": modified_at is not None}
        for position, modified_at in links.source_times().items()
    )
