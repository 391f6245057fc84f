"""`torc workflows list-actions`."""

from collections.abc import Iterator

from torc.autoscale.triggers import Triggers
from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record
from torc.services.views import row_record

_COLUMNS = ("id", "trigger_type", "action_type", "executed", "scheduler", "commands")


@listing(_COLUMNS, empty="No actions found.")
def command(workflow_id: OptionalWorkflowId = None) -> Iterator[Record]:
    """List a workflow's actions, and whether each has fired.

    Example:
        torc workflows list-actions 1
    """
    store = context.store()
    workflow_id = store.workflows.get(pick_workflow(workflow_id)).id
    ids, pending = store.jobs.ids(workflow_id), dict(Triggers(store, workflow_id).pending())
    for row in store.actions.all(workflow_id):
        record = row_record(row)
        record["job_ids"] = [ids[index] for index in record.pop("jobs")]
        yield record | {"executed": row.position not in pending}
