"""Lists and adds a workflow's actions."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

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


def add_action(
    store: Store, workflow_id: int, entry: Mapping[str, Any], job_ids: Collection[int] = ()
) -> int:
    """Add an action that is written as in a spec, but for its jobs, and return its id."""
    from torc.parsing.conform import conform
    from torc.services.jobs.adding import indexes_by_id
    from torc.spec import actions, schema
    from torc.spec.names import NameIndex, Sets

    store.workflows.get(workflow_id)
    indexes = indexes_by_id(store, workflow_id, job_ids)
    names = list(map(str, job_ids))
    jobs = NameIndex("job", list(map(str, indexes)), Sets(), list(indexes.values()))
    written = conform({**entry, "jobs": names, "job_name_regexes": ()}, schema.Action, "the action")
    schedulers = [row.value.name for row in store.schedulers.all(workflow_id)]
    return store.actions.add(workflow_id, [actions.action(written, jobs, schedulers)])[0].id
