"""What the dashboard can change. The client does the work."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from torc.http.dashboard.overview import Document, OneWorkflow
from torc.http.dashboard.selection import Selection, select
from torc.http.dashboard.source import Source
from torc.model.errors import Conflict
from torc.model.graph import MAX_PRIORITY
from torc.model.labels import label_set
from torc.model.states import FINISHED
from torc.services.reruns.resets import DID_NOT_SUCCEED
from torc.util.text import counted


class Rerun(OneWorkflow):
    job: int | None = None
    """Without one, all that did not succeed."""
    dry_run: bool = False


class Relabel(Selection, kw_only=True):
    new_labels: str


class Prioritize(Selection, kw_only=True):
    priority: Annotated[int, Meta(ge=0, le=MAX_PRIORITY)]


class OneRunner(Struct):
    id: int


def start(source: Source, request: OneWorkflow) -> Document:
    source.client.start(request.id)
    return {"message": f"Started workflow {request.id}."}


def cancel(source: Source, request: OneWorkflow) -> Document:
    if source.client.workflow(request.id).is_complete:
        raise Conflict(f"workflow {request.id} has already ended")
    source.client.cancel(request.id)
    return {"message": f"Canceled workflow {request.id}."}


def cancel_jobs(source: Source, request: Selection) -> Document:
    states = source.store.jobs.states(request.id)
    unfinished = [index for index in select(source, request) if states[index] not in FINISHED]
    source.client.cancel_jobs(_ids(source, request, unfinished))
    return {"message": f"Canceled {counted(len(unfinished), 'job')}."}


def rerun(source: Source, request: Rerun) -> Document:
    """Files are not compared, since this machine may not have them. Other jobs keep running."""
    reset = source.client.reset(
        request.id,
        status=() if request.job else DID_NOT_SUCCEED,
        job_ids=[request.job] if request.job else (),
        start=True,
        force=True,
        dry_run=request.dry_run,
    )
    count = len(reset.reasons)
    message = f"{counted(count, 'job')} will run again."
    return {"message": message, "jobs": count, "missing_inputs": reset.missing_inputs[:5]}


def relabel(source: Source, request: Relabel) -> Document:
    labels = label_set(filter(None, map(str.strip, request.new_labels.split(","))))
    chosen = select(source, request)
    source.client.update_jobs(_ids(source, request, chosen), labels=labels)
    return {"message": f"Relabeled {counted(len(chosen), 'job')}."}


def prioritize(source: Source, request: Prioritize) -> Document:
    chosen = select(source, request)
    source.client.update_jobs(_ids(source, request, chosen), priority=request.priority)
    return {"message": f"Set the priority of {counted(len(chosen), 'job')} to {request.priority}."}


def drain(source: Source, request: OneRunner) -> Document:
    source.client.drain(request.id)
    return {"message": f"Runner {request.id} leaves when its jobs have ended."}


def _ids(source: Source, request: Selection, indexes: Iterable[int]) -> list[int]:
    ids = source.store.jobs.ids(request.id)
    return [ids[index] for index in indexes]
