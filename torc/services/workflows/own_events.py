"""Numbers the events that scripts create through the original's API, whose ids are integers."""

from collections.abc import Mapping
from typing import Any

from torc.model.errors import NotFound
from torc.model.records import Event
from torc.services.access.ownership import NUMBERS_PER_WORKFLOW
from torc.services.workflows.events import WorkflowEvent, add_event, paged_events
from torc.store import Store
from torc.store.layout.columns import Column

KIND = "user"
NUMBER = "torc_event_number"
"""The key of an event's data that holds its number."""


def add(store: Store, workflow_id: int, data: Mapping[str, Any]) -> int:
    """Add an event to a workflow, and return its id."""
    number = Column(store.broker, "events", "event").reserve_ids(1)
    add_event(store, workflow_id, KIND, {**data, NUMBER: number})
    return workflow_id * NUMBERS_PER_WORKFLOW + number


def get(store: Store, event_id: int) -> WorkflowEvent:
    """Return the event that has an id."""
    workflow_id = event_id // NUMBERS_PER_WORKFLOW
    for event in _all(store, workflow_id) if workflow_id > 0 else ():
        if id_of(event) == event_id:
            return event
    raise NotFound(f"there is no event {event_id}")


def delete(store: Store, event_id: int) -> WorkflowEvent:
    """Delete the event that has an id, and return it."""
    event = get(store, event_id)
    store.events.delete(event.workflow_id, [event.id])
    return event


def delete_all(store: Store, workflow_id: int) -> int:
    """Delete all such events of a workflow, and return their number."""
    entry_ids = [event.id for event in _all(store, workflow_id)]
    store.events.delete(workflow_id, entry_ids)
    return len(entry_ids)


def id_of(event: Event) -> int | None:
    """Return an event's id in the original's API, or None if it has none."""
    number = _number(event)
    return event.workflow_id * NUMBERS_PER_WORKFLOW + number if number else None


def _number(event: Event) -> int:
    number = event.data.get(NUMBER)
    return number if event.kind == KIND and type(number) is int else 0


def _all(store: Store, workflow_id: int) -> list[WorkflowEvent]:
    """List them newest first, since one that was imported may have the number of a later one."""
    events = paged_events(store, workflow_id, lambda event: event.kind == KIND)
    return list(events.read(0, events.total))[::-1]
