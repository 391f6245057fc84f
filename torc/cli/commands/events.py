"""Show what has happened in a workflow. Only its latest events are kept.

Example:
    torc events monitor 1
"""

import sys
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer
from msgspec.structs import astuple

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, json_value, pick_workflow
from torc.cli.render.listing import WHOLE, Page, listing
from torc.cli.render.output import Record, note, show_record, stream_records
from torc.cli.render.tables import Column, cell, local_time
from torc.model.errors import InvalidInput, NotFound
from torc.services.checks import window
from torc.services.views import event_record
from torc.services.workflows.deletions import newest_deletions
from torc.services.workflows.events import WorkflowEvent, newest_event_id

app = typer.Typer()

Level = Literal["debug", "info", "warning", "error"]

_COLUMNS = ("timestamp", "type", "job_id", "job_name", "user", "data")
_DATA = Column("data", show=lambda data: cell(data or None))
_ERRORS = ("job_failed", "job_terminated", "job_pending_failed")
_WARNINGS: tuple[str, ...] = ("job_canceled", "workflow_canceled", "workflow_halted")
_WARNINGS += ("runner_lost", "runner_dead", "runner_evicted")
_TYPES_AT = {"error": _ERRORS, "warning": _ERRORS + _WARNINGS}


@app.command("list")
@listing(
    (Column("timestamp", "Time", local_time), *_COLUMNS[1:-1], _DATA), empty="No events found."
)
def list_(
    workflow_id: OptionalWorkflowId = None,
    kind: Annotated[
        str | None,
        typer.Option("-t", "--type", "--category", metavar="TYPE", help="As job or job_failed."),
    ] = None,
    page: Page = WHOLE,
) -> Iterable[Record]:
    """List a workflow's events, oldest first.

    Examples:
        torc events list 1 --type job_failed
        torc events list 1 --reverse-sort --limit 20
    """
    client = context.client()
    read = client.newest_events if page["reverse"] else client.events
    events = read(pick_workflow(workflow_id), types=kind or ())
    return map(event_record, window(events, page["offset"], page["limit"]))


@app.command()
@listing((Column("timestamp", "Time", local_time), "type", "user", _DATA), empty="None found.")
def deletions() -> Iterable[Record]:
    """List who deleted which workflow or limit, oldest first. The latest 10,000 are kept.

    Example:
        torc events deletions --reverse-sort --limit 20
    """
    newest = [WorkflowEvent(*astuple(event)) for event in newest_deletions(context.store())]
    return map(event_record, reversed(newest))


@app.command()
def monitor(
    workflow_id: OptionalWorkflowId = None,
    duration: Annotated[
        float | None,
        typer.Option("-d", "--duration", min=0, max=1e6, help="Stop after this many minutes."),
    ] = None,
    level: Annotated[
        Level, typer.Option(help="`error` and `warning` leave the rest out.")
    ] = "info",
    filename: Annotated[Path | None, typer.Option(help="Also append JSON lines here.")] = None,
) -> None:
    """Print events as they happen, until the workflow is over. JSON is one object a line.

    Example:
        torc events monitor 1 --level error
    """
    client, stop = context.client(), threading.Event()
    workflow_id = pick_workflow(workflow_id)
    cursor = newest_event_id(client.store, workflow_id)
    with ExitStack() as stack:
        copy = filename and stack.enter_context(filename.open("ab", buffering=0))
        if duration is not None:
            timer = threading.Timer(duration * 60, stop.set)
            timer.start()
            stack.callback(timer.cancel)
        note(f"Following workflow {workflow_id}")
        show = stream_records(_COLUMNS, lambda record: "  ".join(_words(record)))
        types = _TYPES_AT.get(level, ())
        for event in client.events(workflow_id, types=types, after=cursor, follow=True, stop=stop):
            show(record := event_record(event))
            sys.stdout.flush()
            if copy:
                copy.write(msgspec.json.encode(record) + b"\n")
    if not stop.is_set():
        note(f"Workflow {workflow_id} is over")


@app.command()
def create(
    data: Annotated[
        str, typer.Option("-d", "--data", metavar="JSON", help="An object. `-` is stdin.")
    ],
    workflow_id: OptionalWorkflowId = None,
    kind: Annotated[str, typer.Option("-t", "--type", help="Its type.")] = "user",
) -> None:
    """Add an event of your own.

    Example:
        torc events create 1 --type note --data '{"text": "disk replaced"}'
    """
    value, workflow_id = json_value(data, "--data"), pick_workflow(workflow_id)
    if not isinstance(value, dict):
        raise InvalidInput('--data must be a JSON object, as in {"text": "..."}')
    context.client().add_event(workflow_id, kind, value)
    record = {"workflow_id": workflow_id, "type": kind, "data": value}
    show_record(record, f"Added an event to workflow {workflow_id}")


@app.command()
def get_latest_event(workflow_id: OptionalWorkflowId = None) -> None:
    """Show a workflow's newest event.

    Example:
        torc events get-latest-event 1
    """
    event = next(context.client().newest_events(pick_workflow(workflow_id)), None)
    if event is None:
        raise NotFound("the workflow has no events")
    show_record(event_record(event))


def _words(record: Record) -> Iterable[str]:
    return (cell(record[key]) for key in _COLUMNS if record[key])
