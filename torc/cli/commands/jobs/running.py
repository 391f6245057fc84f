"""Defines the command `torc jobs running`."""

from collections.abc import Iterator

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.cli.render.tables import Column
from torc.model.units import format_duration
from torc.services.jobs.reading import running_jobs
from torc.services.jobs.records import JobRecords

_COLUMNS = (
    "id",
    "name",
    Column("compute_node_id", "Runner"),
    "hostname",
    Column("elapsed_seconds", "Elapsed", format_duration),
    "command",
)


@listing(_COLUMNS, empty="No job is running.")
def command(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List the jobs that are running, with where and for how long.

    Example:
        torc jobs running 1
    """
    store, workflow_id = context.store(), pick_workflow(workflow_id)
    records = JobRecords(store, workflow_id)
    for job, host, seconds in running_jobs(store, workflow_id):
        yield records.plain(job) | {"hostname": host, "elapsed_seconds": round(seconds, 3)}
