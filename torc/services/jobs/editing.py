"""Changes, cancels and deletes jobs."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from torc.model.errors import InvalidInput
from torc.model.graph import JobProfile
from torc.model.records import Job
from torc.model.resources import Requirement
from torc.model.states import FINISHED, JobStatus
from torc.model.units import parse_duration
from torc.services.checks import (
    check_job,
    check_priority,
    checked_labels,
)
from torc.services.jobs.reading import get_job
from torc.services.reruns.staleness import note_edit
from torc.store import Edit, Store


def update_job(
    store: Store,
    job_id: int,
    *,
    name: str | None = None,
    command: str | None = None,
    priority: int | None = None,
    labels: Iterable[str] | None = None,
    requirement_id: int | None = None,
    timeout: str | None = None,
) -> Job:
    """Change the given fields of a job, in any state. `labels=[]` clears the labels.

    A ready job moves to its new queue at once. A finished job with a new command runs again
    at the next `rerun`.
    """
    job = get_job(store, job_id)
    check_job(
        job.name if name is None else name,
        job.command if command is None else command,
        job.priority if priority is None else priority,
    )
    requirement = None
    if requirement_id is not None:
        row = store.requirements.get(requirement_id)
        if row.workflow_id != job.workflow_id:
            raise InvalidInput(f"resource requirement {row.id} is of another workflow")
        requirement = row.value
    edit = Edit(name, command, priority, profile_change(labels, requirement, timeout))
    edit_jobs(store, [job], edit)
    if command not in (None, job.command):
        note_edit(store, job.workflow_id, "job", job.index)
    return get_job(store, job_id)


def update_jobs(
    store: Store,
    job_ids: Iterable[int],
    *,
    priority: int | None = None,
    labels: Iterable[str] | None = None,
) -> None:
    """Give many jobs the same priority or labels."""
    if priority is not None:
        check_priority(priority)
    change, by_workflow = profile_change(labels), _by_workflow(store, job_ids)
    edit = Edit(priority=priority, profile=change)
    for profile in {job.profile for jobs in by_workflow.values() for job in jobs}:
        change(profile)  # Refuses before anything has changed.
    for jobs in by_workflow.values():
        edit_jobs(store, jobs, edit)


def cancel_jobs(store: Store, job_ids: Iterable[int]) -> list[int]:
    """Cancel the unfinished among these jobs and return their ids.

    To the jobs that depend on them, it is like a failure.
    """
    canceled = []
    for workflow_id, jobs in _by_workflow(store, job_ids).items():
        unfinished = [job for job in jobs if job.status not in FINISHED]
        store.jobs.end(workflow_id, [job.index for job in unfinished], JobStatus.CANCELED)
        canceled += [job.id for job in unfinished]
    return canceled


def delete_jobs(store: Store, job_ids: Iterable[int]) -> None:
    """Delete jobs and their results, stopping those that run. No job waits for them any more."""
    for workflow_id, jobs in _by_workflow(store, job_ids).items():
        store.jobs.delete(workflow_id, [job.index for job in jobs])


def _by_workflow(store: Store, job_ids: Iterable[int]) -> dict[int, list[Job]]:
    """Read jobs by id. Ids are mostly consecutive, so each is sought right after the last."""
    jobs, wanted = store.jobs, sorted(set(job_ids))
    found: dict[int, list[Job]] = {}
    at = 0
    while at < len(wanted):
        first = get_job(store, wanted[at])
        guesses = (first.index + job_id - first.id for job_id in wanted[at + 1 : at + 2048])
        own = found.setdefault(first.workflow_id, [])
        for job in chain([first], jobs.read(first.workflow_id, guesses)):
            if job.id != wanted[at]:
                break
            own.append(job)
            at += 1
    return found


def edit_jobs(store: Store, jobs: Sequence[Job], edit: Edit) -> None:
    """Apply an edit to jobs of one workflow.

    A tagged job that loses its labels on a cluster is given its placement now.
    """
    workflow_id, change = jobs[0].workflow_id, edit.profile
    if change and (tagged := {job.profile for job in jobs if job.profile.tag}):
        from torc.autoscale.scheduling import place_latecomers

        place = place_latecomers(store, workflow_id, map(change, tagged))
        edit = edit._replace(profile=lambda profile: place(change(profile)))
    store.jobs.edit(workflow_id, [job.index for job in jobs], edit)


def profile_change(
    labels: Iterable[str] | None = None,
    requirement: Requirement | None = None,
    timeout: str | None = None,
) -> Callable[[JobProfile], JobProfile]:
    """Return the `profile` of an `Edit`. A requirement takes the place of a resource tag."""
    changes: dict[str, Any] = {}
    if labels is not None:
        changes["labels"] = checked_labels(labels)
    if timeout is not None:
        if (seconds := parse_duration(timeout)) <= 0:
            raise InvalidInput("a timeout must be more than zero")
        changes["timeout_seconds"] = seconds
    if requirement is not None:
        changes |= {"requirement": requirement, "tag": None, "placement": None}

    def changed(profile: JobProfile) -> JobProfile:
        if changes.get("labels") and profile.scheduler:
            raise InvalidInput(
                f"a job that is bound to scheduler {profile.scheduler!r} cannot have labels"
            )
        return replace(profile.unplaced() if changes.get("labels") else profile, **changes)

    return changed
