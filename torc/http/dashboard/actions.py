"""Handles the dashboard's requests for changes. Each answers with what it really did."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from functools import partial
from typing import Annotated

from msgspec import Meta, Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document, OneWorkflow
from torc.http.dashboard.selection import Shown, shown_jobs
from torc.model.errors import Conflict
from torc.model.graph import MAX_PRIORITY
from torc.model.labels import label_set
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.explain import Situation
from torc.services.jobs.canceling import preview_cancel
from torc.services.jobs.reading import jobs_at
from torc.services.jobs.searching import job_ids_at
from torc.services.reruns import resets
from torc.services.reruns.checks import canceled_again, refuse_held
from torc.services.workflows.context import restarting
from torc.util.text import counted

_MOST_LISTED = 5


class Rerun(OneWorkflow):
    """A request to run jobs again."""

    job: int | None = None
    """Without one, all that did not succeed."""
    include_canceled: bool = False
    share: bool = False
    force: bool = False
    dry_run: bool = False
    run_id: int | None = None
    """The run that was previewed. If another has begun since, nothing is done."""


class CancelJobs(Shown):
    """A request to cancel jobs."""

    dry_run: bool = False


class Relabel(Shown, kw_only=True):
    """A request to replace the labels of jobs."""

    new_labels: str


class Prioritize(Shown, kw_only=True):
    """A request to set the priority of jobs."""

    priority: Annotated[int, Meta(ge=0, le=MAX_PRIORITY)]


class OneRunner(Struct):
    """A request about one runner."""

    id: int


def start(backend: Backend, request: OneWorkflow) -> Document:
    """Release a held workflow."""
    was_started = backend.client.workflow(request.id).is_started
    backend.client.start(request.id)
    if backend.client.workflow(request.id).is_canceled:
        raise Conflict(f"workflow {request.id} was canceled, so it was not started; rerun it")
    if was_started:
        raise Conflict(f"workflow {request.id} has already been started")
    return _outcome(backend, request.id, f"Started workflow {request.id}.")


def cancel(backend: Backend, request: OneWorkflow) -> Document:
    """Cancel a workflow that has not ended."""
    if backend.client.workflow(request.id).is_complete:
        raise Conflict(f"workflow {request.id} has already ended")
    backend.client.cancel(request.id)
    return {"message": f"Canceled workflow {request.id}."}


def cancel_jobs(backend: Backend, request: CancelJobs) -> Document:
    """Cancel the unfinished among the jobs, or preview that."""
    shown = shown_jobs(backend, request)
    chosen, dependents = preview_cancel(backend.store, request.id, shown)
    if not chosen:
        jobs = "the job has" if len(shown) == 1 else f"all {len(shown):,} jobs have"
        raise Conflict(f"nothing was canceled, since {jobs} already ended")
    if request.dry_run:
        return {
            "chosen": _named(backend, request.id, chosen),
            "dependents": _named(backend, request.id, dependents),
            "ended": len(shown) - len(chosen),
        }
    canceled = len(backend.client.cancel_jobs(job_ids_at(backend.store, request.id, chosen)))
    message = f"Canceled {counted(canceled, 'job')}"
    if dependents:
        message += f" and {counted(len(dependents), 'dependent')}"
    if ended := len(shown) - canceled:
        message += f". {ended:,} had already ended"
    return {"message": f"{message}."}


def rerun(backend: Backend, request: Rerun) -> Document:
    """Do what `Client.rerun` does or, for one job, `torc jobs reset-status JOB --reinit`."""
    store, caller = backend.store, backend.client.caller
    workflow = backend.client.workflow(request.id)
    refuse_held(workflow)
    if request.run_id not in (None, workflow.run_id):
        raise Conflict(f"workflow {workflow.id} has been rerun meanwhile, so nothing was done")
    service = partial(resets.rerun, include_canceled=request.include_canceled)
    if request.job is not None:
        service = partial(resets.reinitialize, job_ids=[request.job])
    service = partial(service, store, caller, workflow.id, force=request.force)

    plan = service(dry_run=True)
    in_vain = canceled_again(store, plan)
    if request.job is not None and backend.client.job(request.job).index in in_vain:
        raise Conflict(
            f"job {request.job} depends on a job that did not succeed, and would only be "
            "canceled; rerun that job, or the workflow"
        )
    if request.dry_run:
        return _preview(workflow, plan, in_vain)
    if not plan.reasons.keys() - in_vain:
        raise Conflict("nothing would run again, so nothing was done")
    with restarting(store, caller, workflow.id, share=True) if request.share else nullcontext():
        count = len(service().reasons.keys() - in_vain)
    return _outcome(backend, workflow.id, f"Released {counted(count, 'job')} to run again.")


def relabel(backend: Backend, request: Relabel) -> Document:
    """Replace the labels of the jobs."""
    labels = label_set(filter(None, map(str.strip, request.new_labels.split(","))))
    chosen = _ids(backend, request)
    backend.client.update_jobs(chosen, labels=labels)
    return _outcome(backend, request.id, f"Relabeled {counted(len(chosen), 'job')}.")


def prioritize(backend: Backend, request: Prioritize) -> Document:
    """Set the priority of the jobs."""
    chosen = _ids(backend, request)
    backend.client.update_jobs(chosen, priority=request.priority)
    return {"message": f"Set the priority of {counted(len(chosen), 'job')} to {request.priority}."}


def drain(backend: Backend, request: OneRunner) -> Document:
    """Have a runner leave when its jobs have ended."""
    runner = backend.client.drain(request.id)
    if not runner.is_active:
        return {"message": f"Runner {runner.id} is lost. If it comes back, it takes no more jobs."}
    return {"message": f"Runner {runner.id} leaves when its jobs have ended."}


def _ids(backend: Backend, request: Shown) -> list[int]:
    return job_ids_at(backend.store, request.id, shown_jobs(backend, request))


def _named(backend: Backend, workflow_id: int, indexes: Sequence[int]) -> Document:
    first = jobs_at(backend.store, workflow_id, indexes[:_MOST_LISTED])
    return {"count": len(indexes), "names": [job.name for job in first]}


def _preview(workflow: Workflow, plan: resets.Reset, in_vain: set[int]) -> Document:
    reasons = Counter(why for job, why in plan.reasons.items() if job not in in_vain)
    return {
        "jobs": reasons.total(),
        "reasons": reasons.most_common(_MOST_LISTED),
        "left_canceled": plan.left_canceled,
        "missing_inputs": plan.missing_inputs[:_MOST_LISTED],
        "running": workflow.counts[JobStatus.RUNNING],
        "run_id": workflow.run_id,
        "is_started": workflow.is_started,
        "is_shared": workflow.is_shared,
    }


def _outcome(backend: Backend, workflow_id: int, done: str) -> Document:
    """Add to a message of success whatever still keeps the workflow's jobs from running."""
    reason = Situation(backend.store, backend.client.workflow(workflow_id)).leading_reason()
    return {"message": f"{done} {reason.text}" if reason.is_stuck else done}
