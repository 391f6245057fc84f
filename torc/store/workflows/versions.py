"""Reads a value that changes whenever a workflow does, by which a cache knows that it is stale."""

from collections.abc import Hashable

from torc.store.connection.broker import Broker, Command, missing_workflow
from torc.store.layout.keys import Key
from torc.store.layout.state_codes import StateCode
from torc.store.layout.workflow_record import decode_record


def read_version(broker: Broker, workflow_id: int, *, with_progress: bool) -> Hashable:
    """Read the version of a workflow's jobs, dependencies and tables, as they are defined.

    `with_progress`, it also covers the jobs' states and results, and the events.
    """
    events = broker.key(Key.EVENTS, workflow_id)
    commands: list[Command] = [
        ("GET", broker.key(Key.WORKFLOW, workflow_id)),
        # A broker that has lost writes may count to the same revision again.
        ("HGET", broker.key(Key.META), "restarted_at"),
    ]
    if with_progress:
        commands += [("XLEN", events), ("XREVRANGE", events, "+", "-", "COUNT", 1)]
    text, restarted_at, *progress = broker.calls(commands)
    record = text and decode_record(text)
    if not record or record.stage != "open":
        raise missing_workflow(workflow_id)
    if with_progress:
        length, newest = progress
        return restarted_at, text, length, newest[0][0] if newest else None
    # A running job is deleted only once it has stopped, which is no revision.
    deleted = record.counts.get(StateCode.DELETED, 0)
    return restarted_at, record.author, record.run, record.revision, record.editing, deleted
