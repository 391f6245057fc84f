"""Lists a workflow's actions."""

from collections.abc import Iterator

from torc.autoscale.triggers import Triggers
from torc.services.views import Record, row_record
from torc.store import Store


def action_records(store: Store, workflow_id: int) -> Iterator[Record]:
    """Yield each action of a workflow, with the ids of its jobs and whether it has fired."""
    store.workflows.get(workflow_id)
    ids, pending = store.jobs.ids(workflow_id), dict(Triggers(store, workflow_id).pending())
    for row in store.actions.all(workflow_id):
        record = row_record(row)
        record["job_ids"] = [ids[index] for index in record.pop("jobs")]
        yield record | {"executed": row.position not in pending}
