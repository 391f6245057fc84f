"""List the allocations that torc has asked for.

Example:
    torc scheduled-compute-nodes list 7
"""

from typing import Annotated

import typer

from torc.autoscale.allocations.ledger import State
from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import Columns, listing
from torc.cli.render.output import Record
from torc.cli.render.tables import Column
from torc.model.units import format_walltime

app = typer.Typer()


_COLUMNS: Columns = [
    *("id", "scheduler_id", "status", "pool", "queue", "nodes", "cpus", "gpus"),
    Column("walltime_seconds", "Walltime", format_walltime),
    "reason",
]


@app.command("list")
@listing(_COLUMNS, empty="torc has asked for no allocation.")
def list_allocations(
    workflow_id: OptionalWorkflowId = None,
    status: Annotated[State | None, typer.Option(help="Only those in this state.")] = None,
) -> list[Record]:
    """List a workflow's allocations, with the scheduler's reason for each wait.

    Example:
        torc scheduled-compute-nodes list 7 --status pending
    """
    from torc.services.clusters.submission import current_ledger

    workflow_id = pick_workflow(workflow_id)
    ledger = current_ledger(context.store(), workflow_id)
    return [
        {
            "id": one.number,
            "workflow_id": workflow_id,
            "scheduler_id": one.id,
            "scheduler_type": ledger.site and ledger.site.kind,
            "status": one.state,
            "reason": one.reason,
            "name": one.name,
            "pool": one.request.pool,
            "queue": one.request.queue,
            "nodes": one.request.nodes,
            "cpus": one.request.cpus,
            "memory_mb": one.request.memory_mib,
            "gpus": one.request.gpus,
            "walltime_seconds": one.request.walltime_seconds,
            "origin": one.origin or "planned",
            "log": one.log_file,
        }
        for one in ledger.allocations
        if status in (None, one.state)
    ]
