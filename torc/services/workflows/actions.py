"""Lists, changes and claims a workflow's actions."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from torc.autoscale.triggers import Triggers
from torc.model.errors import Conflict, NotFound
from torc.model.records import Row
from torc.model.workflow import Action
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
    return store.actions.add(workflow_id, [_read(store, workflow_id, entry, job_ids)])[0].id


def replace_action(
    store: Store,
    workflow_id: int,
    action_id: int,
    entry: Mapping[str, Any],
    job_ids: Collection[int] = (),
) -> None:
    """Replace an action with one that is written as for `add_action`."""
    row = _changeable(store, workflow_id, action_id)
    store.actions.update([row._replace(value=_read(store, workflow_id, entry, job_ids))])


def delete_action(store: Store, workflow_id: int, action_id: int) -> None:
    """Delete an action."""
    store.actions.delete([_changeable(store, workflow_id, action_id)])


def due_action_ids(store: Store, workflow_id: int) -> set[int]:
    """Return the ids of the actions that are due and have not fired."""
    due = dict(Triggers(store, workflow_id).look().due)
    return {row.id for row in store.actions.read(workflow_id, due)}


def claim_action(store: Store, workflow_id: int, action_id: int) -> None:
    """Count an action as fired by the caller. Of two callers one wins, unless it is persistent."""
    row = _row(store, workflow_id, action_id)
    if not row.value.persistent:
        with Triggers(store, workflow_id).firing(row.position) as is_mine:
            if not is_mine:
                raise Conflict(f"action {action_id} has already been claimed")


def _row(store: Store, workflow_id: int, action_id: int) -> Row[Action]:
    if (row := store.actions.get(action_id)).workflow_id != workflow_id:
        raise NotFound(f"there is no action {action_id} in workflow {workflow_id}")
    return row


def _changeable(store: Store, workflow_id: int, action_id: int) -> Row[Action]:
    row = _row(store, workflow_id, action_id)
    for runner in store.runners.of(workflow_id):
        if runner.is_active and not store.workflows.get(workflow_id).is_complete:
            raise Conflict(f"runner {runner.id} has read the workflow's actions; drain it first")
    return row


def _read(
    store: Store, workflow_id: int, entry: Mapping[str, Any], job_ids: Collection[int]
) -> Action:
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
    return actions.action(written, jobs, schedulers)
