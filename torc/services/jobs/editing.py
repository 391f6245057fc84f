"""Changes, cancels and deletes jobs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict, Unpack

from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput, suggestion
from torc.model.graph import JobProfile
from torc.model.records import Job
from torc.model.states import FINISHED, JobStatus
from torc.parsing.errors import SpecError
from torc.services.checks import checked_labels
from torc.services.jobs.reading import get_job, jobs_by_workflow
from torc.store import Edit, Store

_FLAGS = ("cancel_on_blocking_job_failure", "supports_termination")


class JobChanges(TypedDict, total=False):
    """What can be changed in a job. A field that is left out or None stays as it is."""

    name: str | None
    command: str | None
    priority: int | None
    labels: Iterable[str] | None
    """An empty list clears them."""
    requirement_id: int | None
    """The requirement takes the place of a resource tag."""
    timeout: str | None
    depends_on_job_ids: Iterable[int] | None
    """All the jobs that it is to wait for. The job must be uninitialized."""
    scheduler_id: int | None
    failure_handler_id: int | None
    invocation_script: str | None
    cancel_on_blocking_job_failure: bool | None
    supports_termination: bool | None


def update_job(store: Store, job_id: int, **changes: Unpack[JobChanges]) -> Job:
    """Change the given fields of a job, in any state, and return it.

    A ready job moves to its new queue at once. A finished job with a new command runs again
    at the next `rerun`.
    """
    update_jobs(store, [job_id], **changes)
    return get_job(store, job_id)


def update_jobs(store: Store, job_ids: Iterable[int], **changes: Unpack[JobChanges]) -> None:
    """Make the same change to many jobs. It is checked for all of them before any is changed."""
    for key in changes.keys() - JobChanges.__optional_keys__:
        hint = suggestion(key, JobChanges.__optional_keys__)
        raise InvalidInput(f"a job has no {key!r} that can be changed{hint}")
    given: dict[str, Any] = {key: value for key, value in changes.items() if value is not None}
    for key in given.keys() & {"labels", "depends_on_job_ids"}:
        given[key] = checked_labels(given[key]) if key == "labels" else set(given[key])
    groups = list(jobs_by_workflow(store, job_ids).values())
    if "name" in given and sum(map(len, groups)) > 1:
        raise InvalidInput("several jobs cannot be given one name")
    edits = [_checked_edit(store, jobs, given) for jobs in groups]
    for jobs, edit in zip(groups, edits, strict=True):
        _apply(store, jobs, edit, given.get("invocation_script"))


def cancel_jobs(store: Store, job_ids: Iterable[int]) -> list[int]:
    """Cancel the unfinished among these jobs and return their ids.

    To the jobs that depend on them, it is like a failure.
    """
    canceled = []
    for workflow_id, jobs in jobs_by_workflow(store, job_ids).items():
        unfinished = [job for job in jobs if job.status not in FINISHED]
        store.jobs.cancel(workflow_id, [job.index for job in unfinished])
        canceled += [job.id for job in unfinished]
    return canceled


def end_job(store: Store, job: Job, status: JobStatus) -> None:
    """Give a job a finished status without a result, stopping it first if it runs."""
    store.jobs.end(job.workflow_id, [job.index], status)


def delete_jobs(store: Store, job_ids: Iterable[int]) -> None:
    """Delete jobs and their results, stopping any that run. Others inherit their dependencies."""
    for workflow_id, jobs in jobs_by_workflow(store, job_ids).items():
        store.jobs.delete(workflow_id, [job.index for job in jobs])


def delete_all_jobs(store: Store, workflow_id: int) -> int:
    """Delete all of a workflow's jobs, and return their number."""
    indexes = list(store.jobs.states(workflow_id).indexes())
    store.jobs.delete(workflow_id, indexes)
    return len(indexes)


def _checked_edit(store: Store, jobs: Sequence[Job], given: dict[str, Any]) -> Edit:
    """Check changes to jobs of one workflow by the rules for new jobs, and make them an edit."""
    from torc.spec.fields import check_text
    from torc.spec.job_spec import FIELDS, check_required_text, job_spec

    known = {key: given[key] for key in given.keys() & FIELDS}
    try:
        for key in given.keys() & {"name", "command"}:
            check_required_text(key, given[key])
        spec = job_spec({"name": "any", "command": "any"} | known)
        check_text(spec.invocation_script)
    except SpecError as error:
        raise InvalidInput(error.cause) from None
    given = given | {key: getattr(spec, key) for key in known}
    change = _profile_change(store, jobs[0].workflow_id, given)
    for profile in {job.profile for job in jobs}:
        change(profile)
    edit = Edit(given.get("name"), given.get("command"), given.get("priority"), change)
    if (upstream := given.get("depends_on_job_ids")) is not None:
        edit = edit._replace(dependencies=_checked_dependencies(store, jobs, upstream))
    return edit


def _profile_change(
    store: Store, workflow_id: int, given: dict[str, Any]
) -> Callable[[JobProfile], JobProfile]:
    from torc.services.jobs.adding import rows_by_id
    from torc.spec.fields import timeout
    from torc.spec.profiles import check_profile

    def row(table: Any, key: str) -> Any:
        return rows_by_id(table, workflow_id, [given[key]])[given[key]].value

    fields = {key: given[key] for key in given.keys() & {"labels", *_FLAGS}}
    if "timeout" in given:
        fields["timeout_seconds"] = timeout(given["timeout"])
    if "requirement_id" in given:
        requirement = row(store.requirements, "requirement_id")
        fields |= {"requirement": requirement, "tag": None, "placement": None}
    if "scheduler_id" in given:
        fields["scheduler"] = row(store.schedulers, "scheduler_id").name
    if "failure_handler_id" in given:
        fields["failure_handler"] = row(store.failure_handlers, "failure_handler_id").name

    def changed(profile: JobProfile) -> JobProfile:
        check_profile(replace(profile, **fields))
        return replace(profile.unplaced() if fields.get("labels") else profile, **fields)

    return changed


def _checked_dependencies(store: Store, jobs: Sequence[Job], ids: set[int]) -> tuple[int, ...]:
    from torc.services.jobs.adding import indexes_by_id

    workflow_id = jobs[0].workflow_id
    for job in jobs:
        if job.status is not JobStatus.UNINITIALIZED:
            raise Conflict(
                f"job {job.id} is {job.status}, and dependencies can only change while a job is "
                f"uninitialized; `torc jobs reset-status {job.id}` makes it so"
            )
    indexes = indexes_by_id(store, workflow_id, ids)
    upstream = {indexes[each] for each in ids}
    downstream = store.jobs.dependencies(workflow_id).with_downstream([job.index for job in jobs])
    if not upstream.isdisjoint(downstream):
        raise InvalidInput("these dependencies would make a cycle")
    return tuple(sorted(upstream))


def _apply(store: Store, jobs: Sequence[Job], edit: Edit, script: str | None) -> None:
    """Edit jobs of one workflow, and note which of them a rerun must now run again."""
    from torc.services.jobs.adding import mark_unlinked

    workflow_id, change = jobs[0].workflow_id, edit.profile
    if change and (tagged := {job.profile for job in jobs if job.profile.tag}):
        from torc.autoscale.scheduling import place_added_jobs

        # A tagged job that loses its labels on a cluster needs its placement now.
        place = place_added_jobs(store, workflow_id, map(change, tagged))
        edit = edit._replace(profile=lambda profile: place(change(profile)))
    if edit.dependencies is not None:
        mark_unlinked(store, workflow_id)
    store.jobs.edit(workflow_id, [job.index for job in jobs], edit)
    for job in jobs:
        if has_new_script := script not in (None, job.details.invocation_script):
            _change_details(store, job, invocation_script=script, script_tokens=())
        if edit.dependencies and job.details.input_files:  # One of those may write them.
            _change_details(store, job, follows_writers=True)
        if has_new_script or edit.command not in (None, job.command):
            store.edit_times.note(workflow_id, "job", job.index)


def _change_details(store: Store, job: Job, **fields: Any) -> None:
    details = replace(store.jobs.get(job.id).details, **fields)
    store.jobs.edit(job.workflow_id, [job.index], Edit(details=details))
