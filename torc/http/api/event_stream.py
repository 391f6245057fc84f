"""Sends a workflow's events as they happen, as server-sent events in the original's form."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Literal, get_args

import anyio
import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from torc.http.access import Gate
from torc.model.errors import BrokerUnavailable, TorcError
from torc.services.workflows.events import WorkflowEvent, newest_event_id

STREAM_PATH = "/workflows/{id}/events/stream"
Level = Literal["debug", "info", "warning", "error"]
LEVELS: tuple[Level, ...] = get_args(Level)

_ORIGINAL_TYPES = {
    "job_running": "job_started",
    "runner_joined": "compute_node_started",
    "runner_left": "compute_node_stopped",
}
_SEVERITIES: dict[str, Level] = {
    **dict.fromkeys(("job_uninitialized", "job_blocked", "job_ready"), "debug"),
    **dict.fromkeys(("job_canceled", "job_terminated", "job_pending_failed"), "warning"),
    **dict.fromkeys(("runner_lost", "runner_dead", "runner_evicted"), "warning"),
    "job_failed": "error",
}
_EVENTS_PER_LOOK = 2048
_LOOK_SECONDS = 0.2
_LOOKS_PER_COMMENT = 75
"""A proxy closes a connection that is silent for long."""


class _Query(msgspec.Struct):
    id: int
    level: Level = "info"


async def stream_events(gate: Gate, request: Request) -> Response:
    """Stream until the caller leaves, the token ends or the workflow is deleted."""
    identity = await run_in_threadpool(gate.identify, request)
    try:
        query = msgspec.convert(
            {**request.query_params, **request.path_params}, _Query, strict=False
        )
    except msgspec.ValidationError as error:
        raise HTTPException(400, str(error)) from None
    identity.require_reader(query.id)

    def look(after: str | None) -> tuple[str, bytes]:
        """Return the id of the last event that was read, and the messages for the caller."""
        with gate.acting_for(gate.identify(request)) as client:
            after = after or newest_event_id(client.store, query.id)
            events = list(islice(client.events(query.id, after=after), _EVENTS_PER_LOOK))
        messages = b"".join(_message(event, query.level) for event in events)
        return events[-1].id if events else after, messages

    async def follow(after: str, first: bytes) -> AsyncIterator[bytes]:
        yield b": open\n\n" + first
        silent_looks, is_behind = 0, False
        while True:
            # No thread waits for events, so streams do not starve other requests.
            await anyio.sleep(0 if is_behind else _LOOK_SECONDS)
            try:
                last, messages = await run_in_threadpool(look, after)
            except BrokerUnavailable:
                last, messages = after, b""
            except (TorcError, HTTPException):
                return
            after, is_behind = last, last != after and bool(messages)
            silent_looks = 0 if messages else (silent_looks + 1) % _LOOKS_PER_COMMENT
            if not silent_looks:
                yield messages or b":\n\n"

    begun = await run_in_threadpool(look, request.headers.get("last-event-id"))
    headers = {"X-Accel-Buffering": "no"}
    return StreamingResponse(follow(*begun), headers=headers, media_type="text/event-stream")


def _message(event: WorkflowEvent, level: Level) -> bytes:
    severity = _SEVERITIES.get(event.type, "info")
    if LEVELS.index(severity) < LEVELS.index(level):
        return b""
    kind, data = _ORIGINAL_TYPES.get(event.type, event.type), event.data
    if event.job_id is not None:
        data = data | {"job_id": event.job_id, "job_name": event.job_name, "status": event.status}
    if event.user:
        data = data | {"user": event.user}
    fields = {
        "workflow_id": event.workflow_id,
        "timestamp": round(event.time * 1000),
        "event_type": kind,
        "severity": severity,
        "data": data,
    }
    return f"id: {event.id}\nevent: {kind}\ndata: ".encode() + msgspec.json.encode(fields) + b"\n\n"
