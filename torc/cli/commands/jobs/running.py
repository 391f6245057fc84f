"""`torc jobs running`."""

from collections.abc import Iterator

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.cli.render.tables import Column
from torc.model.units import format_duration
from torc.services.views import JobRecords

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
    store = context.store()
    workflow_id = store.workflows.get(pick_workflow(workflow_id)).id
    jobs, records = store.jobs.running(workflow_id), JobRecords(store, workflow_id)
    runners = store.runners.read(list({job.runner_id or 0 for job in jobs}))
    hosts, now = {runner.id: runner.offer.hostname for runner in runners}, store.now()
    for job in jobs:
        elapsed = round(now - (job.started_at or now), 3)
        host = hosts.get(job.runner_id or 0)
        yield records.plain(job) | {"hostname": host, "elapsed_seconds": elapsed}
