"""Handles the dashboard's requests for changes."""

from collections import Counter
from collections.abc import Callable, Set
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document, OneWorkflow
from torc.http.dashboard.selection import Selection, select
from torc.model.errors import Conflict
from torc.model.graph import MAX_PRIORITY
from torc.model.labels import label_set
from torc.model.states import FINISHED, JobStatus
from torc.services.jobs.searching import job_ids_at
from torc.services.reruns import resets
from torc.util.text import counted

_MOST_LISTED = 5


class Rerun(OneWorkflow):
    """A request to run jobs again."""

    job: int | None = None
    """Without one, all that did not succeed."""
    force: bool = False
    dry_run: bool = False


class Relabel(Selection, kw_only=True):
    """A request to replace the labels of the selected jobs."""

    new_labels: str


class Prioritize(Selection, kw_only=True):
    """A request to set the priority of the selected jobs."""

    priority: Annotated[int, Meta(ge=0, le=MAX_PRIORITY)]


class OneRunner(Struct):
    """A request about one runner."""

    id: int


def start(backend: Backend, request: OneWorkflow) -> Document:
    """Release a held workflow."""
    backend.client.start(request.id)
    return {"message": f"Started workflow {request.id}."}


def cancel(backend: Backend, request: OneWorkflow) -> Document:
    """Cancel a workflow that has not ended."""
    if backend.client.workflow(request.id).is_complete:
        raise Conflict(f"workflow {request.id} has already ended")
    backend.client.cancel(request.id)
    return {"message": f"Canceled workflow {request.id}."}


def cancel_jobs(backend: Backend, request: Selection) -> Document:
    """Cancel the unfinished among the selected jobs."""
    canceled = backend.client.cancel_jobs(_ids(backend, request, skipping=FINISHED))
    return {"message": f"Canceled {counted(len(canceled), 'job')}."}


def rerun(backend: Backend, request: Rerun) -> Document:
    """Do what `torc rerun` does or, for one job, `torc jobs reset-status JOB --reinit`."""
    client = backend.client
    service: Callable[..., resets.Reset] = resets.rerun
    if request.job is not None:
        service = partial(resets.reinitialize, job_ids=[request.job])
    reset = service(
        client.store, client.caller, request.id, force=request.force, dry_run=request.dry_run
    )
    reasons = Counter(reset.reasons.values()).most_common(_MOST_LISTED)
    return {
        "message": f"{counted(len(reset.reasons), 'job')} will run again.",
        "jobs": len(reset.reasons),
        "reasons": reasons,
        "missing_inputs": reset.missing_inputs[:_MOST_LISTED],
        "running": client.workflow(request.id).counts[JobStatus.RUNNING],
    }


def relabel(backend: Backend, request: Relabel) -> Document:
    """Replace the labels of the selected jobs."""
    labels = label_set(filter(None, map(str.strip, request.new_labels.split(","))))
    chosen = _ids(backend, request)
    backend.client.update_jobs(chosen, labels=labels)
    return {"message": f"Relabeled {counted(len(chosen), 'job')}."}


def prioritize(backend: Backend, request: Prioritize) -> Document:
    """Set the priority of the selected jobs."""
    chosen = _ids(backend, request)
    backend.client.update_jobs(chosen, priority=request.priority)
    return {"message": f"Set the priority of {counted(len(chosen), 'job')} to {request.priority}."}


def drain(backend: Backend, request: OneRunner) -> Document:
    """Have a runner leave when its jobs have ended."""
    backend.client.drain(request.id)
    return {"message": f"Runner {request.id} leaves when its jobs have ended."}


def _ids(backend: Backend, request: Selection, skipping: Set[JobStatus] = frozenset()) -> list[int]:
    return job_ids_at(backend.store, request.id, select(backend, request), skipping)
