"""Reads the record of who deleted a workflow or a limit."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from torc.model.errors import NotFound
from torc.model.records import Event
from torc.store import NAMESPACE, Store


def newest_deletions(store: Store) -> Iterator[Event]:
    """Yield the namespace's `workflow_deleted` and `limit_deleted` events, newest first."""
    for event in store.events.newest(NAMESPACE):
        if event.kind.endswith("_deleted"):
            yield replace(event, workflow_id=event.data.get("workflow_id", NAMESPACE))


def deletion_error(store: Store, workflow_id: int) -> NotFound | None:
    """Return an error that says who deleted a workflow, if that is on record."""
    for event in newest_deletions(store):
        if event.kind == "workflow_deleted" and event.workflow_id == workflow_id:
            by = f" by {event.user}" if event.user else ""
            moment = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(event.time))
            return NotFound(f"there is no workflow {workflow_id}: it was deleted{by} at {moment}")
    return None
