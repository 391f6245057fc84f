"""Starts a workflow, and chooses the jobs that are to run again."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from torc.model.errors import Conflict
from torc.model.states import FINISHED, UNSUCCESSFUL, JobStatus
from torc.services.caller import Caller
from torc.services.checks import Statuses, job_statuses
from torc.services.reruns.links import Links, MissingInputs, read_links, run_folder
from torc.services.reruns.staleness import stale_jobs
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store
from torc.store.layout.state_codes import JobStates, StateCode
from torc.util.text import counted

DID_NOT_SUCCEED = UNSUCCESSFUL | {JobStatus.PENDING_FAILED}
INTERRUPTED = frozenset({JobStatus.TERMINATED, JobStatus.CANCELED})
EVERY_JOB = frozenset(JobStatus) - {JobStatus.DISABLED}

_OWN_RECORDS = "__torc_"
_UNTOUCHED = StateCode.UNINITIALIZED + StateCode.BLOCKED + StateCode.READY
_LEFT_ALONE = StateCode.UNINITIALIZED + StateCode.BLOCKED + StateCode.DISABLED + StateCode.DELETED
_HAVE_BEGUN = FINISHED | {JobStatus.RUNNING}
_PINNING = (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.RUNNING, JobStatus.PENDING_FAILED)


class Reset(NamedTuple):
    """What a reset does, or would do."""

    workflow_id: int
    reasons: dict[int, str]
    """Why each job runs again, by its index, in order."""
    missing_inputs: list[str]


def start(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    force: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> None:
    """Release a workflow that is held or was reset. Any other is left as it is.

    A missing input is an error, unless `force` is given.
    """
    workflow = get_workflow(store, workflow_id)
    if workflow.is_canceled:
        return
    folder = run_folder(workflow.settings, caller, workdir)
    if workflow.is_started:
        if workflow.first_claim_at is None and _may_have_newer_sources(store, workflow_id, folder):
            _record_times(store, workflow_id, Links.of_workflow(store, workflow_id, folder))
        return
    links = Links.of_workflow(store, workflow_id, folder)
    states = store.jobs.states(workflow_id)
    reasons = dict.fromkeys(states.indexes([JobStatus.UNINITIALIZED]), "")
    waiting = len(reasons)
    if waiting < workflow.total_jobs:
        _add_downstream(store, workflow_id, states, reasons)
    _refuse_missing(links.missing(reasons), force)
    if len(reasons) > waiting:
        reset(store, caller, workflow_id, start=True, force=True)
    else:
        _begin(store, workflow_id, links)


def reset(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    status: Statuses = (),
    job_ids: Iterable[int] = (),
    changed: bool = False,
    start: bool = False,
    force: bool = False,
    dry_run: bool = False,
) -> Reset:
    """Make jobs uninitialized: those with a `status`, these ids, and the `changed` ones.

    With `start`, all that depends on an uninitialized job is reset too, and a new run begins.
    `force` goes on despite missing inputs and running jobs; it stops those that are reset.
    """
    from torc.autoscale.triggers import rearm
    from torc.services.jobs import adding

    statuses = job_statuses(status)
    workflow, states = get_workflow(store, workflow_id), store.jobs.states(workflow_id)
    if not (force or dry_run):
        _refuse_running(workflow_id, states)
    links = Links.of_workflow(store, workflow_id, run_folder(workflow.settings, caller))
    reasons = {index: f"it is {each}" for each in statuses for index in states.indexes([each])}
    if JobStatus.CANCELED in statuses:
        reasons |= dict.fromkeys(states.with_codes(StateCode.STOPPING), "it is canceled")
        if JobStatus.FAILED not in statuses and not workflow.is_canceled:
            _drop_doomed(store, workflow_id, states, reasons)
    if named := set(job_ids):
        indexes = adding.indexes_by_id(store, workflow_id, named)
        reasons |= dict.fromkeys(map(indexes.__getitem__, named), "it was chosen")
    if changed:
        reasons |= stale_jobs(store, workflow_id, states, links)
    if start:
        waiting = states.indexes([JobStatus.UNINITIALIZED])
        reasons |= dict.fromkeys(waiting, "it is uninitialized")
        if len(reasons) < workflow.total_jobs:
            _add_downstream(store, workflow_id, states, reasons)
    chosen = sorted(reasons)
    missing = links.missing(chosen) if start else []
    if not dry_run:
        _refuse_missing(missing, force)
        # A workflow that was only created stays in its first run.
        is_fresh = start and workflow.first_claim_at is None
        settled = _UNTOUCHED if is_fresh else StateCode.UNINITIALIZED
        has_begun = any(states.codes[job] not in settled for job in chosen)
        if resets := has_begun or (workflow.is_canceled and start):
            _reset(store, workflow_id, states, chosen, links)
        if resets or statuses >= EVERY_JOB:
            rearm(store, workflow_id, everything=statuses >= EVERY_JOB)
        if start:
            _begin(store, workflow_id, links)
    return Reset(workflow_id, {index: reasons[index] for index in chosen}, missing)


def reinitialize(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    status: Statuses = (),
    job_ids: Iterable[int] = (),
    force: bool = False,
    dry_run: bool = False,
) -> Reset:
    """Begin a new run of the chosen jobs, those interrupted or changed, and their dependents."""
    return reset(
        store,
        caller,
        workflow_id,
        status=job_statuses(status) | INTERRUPTED,
        job_ids=job_ids,
        changed=True,
        start=True,
        force=force,
        dry_run=dry_run,
    )


def rerun(
    store: Store, caller: Caller, workflow_id: int, *, force: bool = False, dry_run: bool = False
) -> Reset:
    """Begin a new run of what did not succeed, what changed, and all that depends on them."""
    return reinitialize(
        store, caller, workflow_id, status=DID_NOT_SUCCEED, force=force, dry_run=dry_run
    )


def missing_inputs(store: Store, caller: Caller, workflow_id: int) -> list[str]:
    """List the files and user data that jobs read, that no job writes, and that do not exist."""
    return read_links(store, caller, get_workflow(store, workflow_id).id).missing()


def _add_downstream(
    store: Store, workflow_id: int, states: JobStates, reasons: dict[int, str]
) -> None:
    if reasons:
        spared = store.jobs.canceled_while_held(workflow_id)
        for index in store.jobs.dependencies(workflow_id).with_downstream(reasons):
            if states.codes[index] not in _LEFT_ALONE and index not in spared:
                reasons.setdefault(index, "it depends on a job that runs again")


def _drop_doomed(
    store: Store, workflow_id: int, states: JobStates, reasons: dict[int, str]
) -> None:
    """What a failure canceled would only be canceled again."""
    if failed := list(states.indexes([JobStatus.FAILED])):
        for index in store.jobs.dependencies(workflow_id).with_downstream(failed):
            if states[index] is JobStatus.CANCELED:
                del reasons[index]


def _reset(
    store: Store,
    workflow_id: int,
    states: JobStates,
    chosen: list[int],
    links: Links,
) -> None:
    store.workflows.reset(workflow_id, chosen)
    _clear_ephemeral(store, links, states, set(chosen))


def _clear_ephemeral(store: Store, links: Links, states: JobStates, chosen: set[int]) -> None:
    """What no job would write again stays: the rerun could not do without it."""
    records, cleared = links.user_data, []
    for position, row in records.rows.items():
        writers = records.writers.get(position, [])
        is_kept = (
            any(job not in chosen and states[job] in _HAVE_BEGUN for job in writers)
            or (not writers and position in records.readers)
            or row.value.name.startswith(_OWN_RECORDS)
        )
        if row.value.is_ephemeral and row.value.data is not None and not is_kept:
            cleared.append(row._replace(value=replace(row.value, data=None)))
    store.user_data.update(cleared)


def _begin(store: Store, workflow_id: int, links: Links) -> None:
    from torc.services.jobs.adding import link_added_jobs

    link_added_jobs(store, workflow_id)
    _record_times(store, workflow_id, links)
    store.workflows.start(workflow_id)


def _may_have_newer_sources(store: Store, workflow_id: int, folder: str) -> bool:
    """Whether an input was edited between create and run. Spares most runs reading the jobs."""
    links = Links.unlinked(store, workflow_id, folder)
    recorded = (row.value for row in links.files.rows.values() if row.value.st_mtime)
    return any(
        not (found := links.find(file, 0)) or found.modified_at != file.st_mtime
        for file in recorded
    )


def _record_times(store: Store, workflow_id: int, links: Links) -> None:
    """A file keeps its old time while a job that read it stands, so the change still shows."""
    if times := links.source_times():
        states, updated = store.jobs.states(workflow_id), []
        for position, modified_at in times.items():
            row, readers = links.files.rows[position], links.files.readers[position]
            is_pinned = any(states[job] in _PINNING for job in readers)
            if modified_at not in (None, row.value.st_mtime) and not is_pinned:
                updated.append(row._replace(value=replace(row.value, st_mtime=modified_at)))
        store.files.update(updated)


def _refuse_missing(missing: list[str], force: bool) -> None:
    if missing and not force:
        raise MissingInputs(missing, "; `torc workflows reinit --force` starts without")


def _refuse_running(workflow_id: int, states: JobStates) -> None:
    if running := states.codes.count(StateCode.RUNNING):
        raise Conflict(
            f"workflow {workflow_id} has {counted(running, 'running job')}; "
            "wait, cancel it, or use --force"
        )
