"""Reads and adds a workflow's events, and waits for its end."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import astuple

from torc.model.errors import InvalidInput, NotFound
from torc.model.records import Event, Workflow
from torc.services.checks import several
from torc.services.plain_json import plain_json
from torc.services.workflows.files import serving_files
from torc.services.workflows.lifecycle import get_workflow, has_allocations
from torc.store import Store
from torc.store.workflows.events import START
from torc.util.batches import batches
from torc.util.windowed import Windowed

_EVENTS_PER_STEP = 2048
_BLOCK_SECONDS = 1.0
_PAUSE_SECONDS = 0.02


class WorkflowEvent(Event, frozen=True):
    """An event, with the id and name of the job that it is about."""

    job_id: int | None = None
    job_name: str | None = None

    @property
    def type(self) -> str:
        """The event's type, as in `job_failed` or `workflow_started`."""
        return _type_of(self)


def read_events(
    store: Store,
    workflow_id: int,
    *,
    types: str | Iterable[str] = (),
    after: str = START,
    follow: bool = False,
    stop: threading.Event | None = None,
) -> Iterator[WorkflowEvent]:
    """Yield a workflow's stored events, oldest first, or those `after` an event's id.

    `types` are whole types or their first words, such as `job_failed` or `workflow`.
    With `follow`, new ones come as they happen, until the workflow is over or `stop` is set.
    """
    prefixes = _prefixes(types)
    while not (stop and stop.is_set()):
        is_over = _is_over(get_workflow(store, workflow_id)) or not follow
        wait = 0 if is_over else _BLOCK_SECONDS
        if batch := store.events.read(workflow_id, after, wait):
            yield from _named(store, workflow_id, batch, prefixes)
            after = batch[-1].id
        elif is_over:
            return
        else:
            store.maintain(_BLOCK_SECONDS)


def newest_events(
    store: Store, workflow_id: int, *, types: str | Iterable[str] = ()
) -> Iterator[WorkflowEvent]:
    """Yield a workflow's stored events, newest first."""
    get_workflow(store, workflow_id)
    events, prefixes = store.events.newest(workflow_id), _prefixes(types)
    for batch in batches(events, _EVENTS_PER_STEP):
        yield from _named(store, workflow_id, batch, prefixes)


def paged_events(
    store: Store, workflow_id: int, keeps: Callable[[Event], bool], since_ms: int = 0
) -> Windowed[WorkflowEvent]:
    """Return the stored events that `keeps` picks by their kind and data, oldest first."""
    events = store.events.windowed(get_workflow(store, workflow_id).id, keeps, since_ms)
    return events.mapped(lambda chosen: _named(store, workflow_id, chosen, ()))


def newest_event_id(store: Store, workflow_id: int) -> str:
    """Return the id after which a workflow's future events will come."""
    return store.events.cursor(get_workflow(store, workflow_id).id)


def add_event(
    store: Store, workflow_id: int, kind: str, data: Mapping[str, Any] | None = None
) -> None:
    """Add an event of the caller's own to a workflow."""
    if not (isinstance(kind, str) and kind.strip() and kind.isprintable()):
        raise InvalidInput(f"an event's type must be printable text, not {kind!r}")
    store.events.add(workflow_id, kind, plain_json(dict(data or {}), "the event's data"))


def wait(
    store: Store,
    workflow_id: int,
    timeout: float = math.inf,
    *,
    stop: threading.Event | None = None,
) -> Workflow:
    """Return the workflow once it is complete. After `timeout` seconds, raise TimeoutError.

    If its allocations have failed and nothing asks for others, raise TorcError with the cause.
    Meanwhile, this process serves the workflow's files to runners that do not see its folder.
    """
    with serving_files(store, get_workflow(store, workflow_id).id):
        return wait_without_serving(store, workflow_id, timeout, stop)


def wait_without_serving(
    store: Store, workflow_id: int, timeout: float, stop: threading.Event | None = None
) -> Workflow:
    """Do what `wait` does, for a caller that serves the workflow's files already."""
    deadline, origin = time.monotonic() + timeout, None
    while True:
        cursor = store.events.cursor(workflow_id)
        workflow = get_workflow(store, workflow_id)
        origin = require_origin(workflow, origin)
        if _is_over(workflow) or (stop and stop.is_set()):
            return workflow
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError(f"workflow {workflow_id} is not complete after {timeout:g} s")
        # A busy workflow has thousands of events a second.
        time.sleep(_PAUSE_SECONDS)
        if not store.events.read(workflow_id, cursor, min(left, _BLOCK_SECONDS)):
            store.maintain(_BLOCK_SECONDS)
            if has_allocations(store, workflow_id):
                from torc.autoscale.allocations.progress import require_progress

                require_progress(store, workflow)


def require_origin(workflow: Workflow, origin: str | None) -> str:
    """Return a workflow's origin, and raise NotFound if it is not the one that was read before."""
    if origin not in (None, workflow.origin):
        raise NotFound(
            f"the broker has come back with other data, and another workflow {workflow.id}"
        )
    return workflow.origin


def _named(
    store: Store, workflow_id: int, events: Sequence[Event], prefixes: tuple[str, ...]
) -> Iterator[WorkflowEvent]:
    if prefixes:
        events = [event for event in events if f"{_type_of(event)}_".startswith(prefixes)]
    ids = store.jobs.ids(workflow_id)
    for batch in batches(events, _EVENTS_PER_STEP):
        indexes = {event.index for event in batch if event.index is not None}
        names = {job.index: job.name for job in store.jobs.read(workflow_id, indexes)}
        for event in batch:
            job = () if event.index is None else (ids[event.index], names.get(event.index))
            yield WorkflowEvent(*astuple(event), *job)


def _type_of(event: Event) -> str:
    return "job_" + (event.status or "deleted") if event.kind == "job" else event.kind


def _prefixes(types: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}_" for name in several(types))


def _is_over(workflow: Workflow) -> bool:
    """Whether nothing more will happen. The jobs of a canceled workflow may still be stopping."""
    return workflow.is_complete and not workflow.unfinished_jobs
