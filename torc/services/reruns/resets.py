"""Starts a workflow, and resets the jobs that are to run again."""

import os
from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from torc.model.context import KeptSetup
from torc.model.errors import Conflict
from torc.model.records import Workflow
from torc.model.states import FINISHED, UNSUCCESSFUL, JobStatus
from torc.services.caller import Caller
from torc.services.checks import Statuses, job_statuses
from torc.services.reruns.by_times import record_source_times
from torc.services.reruns.choice import DOWNSTREAM, Choice
from torc.services.reruns.links import Links, MissingInputs, read_links
from torc.services.reruns.run_folders import run_folder
from torc.services.reruns.setups import SETUP_CHANGED, run_before
from torc.services.workflows.files import syncing_file_store
from torc.services.workflows.lifecycle import get_workflow
from torc.services.workflows.workdirs import last_workdir
from torc.store import Store
from torc.store.layout.state_codes import JobStates, StateCode
from torc.util.garbage import no_collection
from torc.util.text import counted

DID_NOT_SUCCEED = UNSUCCESSFUL | {JobStatus.PENDING_FAILED}
INTERRUPTED = frozenset({JobStatus.TERMINATED, JobStatus.CANCELED})
EVERY_JOB = frozenset(JobStatus) - {JobStatus.DISABLED}

_OWN_RECORDS = "__torc_"
_UNTOUCHED = StateCode.UNINITIALIZED + StateCode.BLOCKED + StateCode.READY
_HAVE_BEGUN = FINISHED | {JobStatus.RUNNING}


class Reset(NamedTuple):
    """What a reset does, or would do."""

    workflow_id: int
    reasons: dict[int, str]
    """Why each job runs again, by its index, in order."""
    missing_inputs: list[str]
    conditional: frozenset[int] = frozenset()
    """Those of the jobs that stay completed if the jobs before them make the same outputs."""
    added: Mapping[int, str] = {}
    """The names of the jobs that an edited spec adds, by index."""
    removed: Mapping[int, str] = {}
    """The names of those that it removes."""
    left_canceled: int = 0
    """How many jobs stay canceled, since someone canceled them on purpose."""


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
    if workflow.is_canceled or workflow.is_started:
        return
    folder = run_folder(workflow.settings, caller, workdir)
    with syncing_file_store(store, workflow):
        choice = Choice(store, workflow, store.jobs.states(workflow_id), folder)
        choice.add_waiting_and_downstream()
        refuse_missing(choice.links.missing(choice.reasons), force)
        _apply(store, workflow, choice, start=True)


def reset(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    status: Statuses = (),
    job_ids: Iterable[int] = (),
    changed: bool = False,
    keep_cancels: bool = False,
    start: bool = False,
    force: bool = False,
    dry_run: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> Reset:
    """Make jobs uninitialized: those with a `status`, these ids, and the `changed` ones.

    With `keep_cancels`, a status does not choose the jobs that were canceled on purpose.
    With `start`, all that depends on an uninitialized job is reset too, and a new run begins.
    `force` goes on despite missing inputs and running jobs; it stops those that are reset.
    Files are judged in `workdir`, if it is given in place of the workflow's folder.
    """
    from torc.services.jobs.adding import indexes_by_id

    statuses = job_statuses(status)
    workflow, states = get_workflow(store, workflow_id), store.jobs.states(workflow_id)
    if not (force or dry_run):
        refuse_running(workflow_id, states)
    folder = run_folder(workflow.settings, caller, workdir or last_workdir(store, workflow_id, ()))
    with syncing_file_store(store, workflow):
        with no_collection():
            choice = Choice(store, workflow, states, folder)
            choice.add_by_status(statuses, keep_cancels=keep_cancels)
            if named := set(job_ids):
                choice.add_named(map(indexes_by_id(store, workflow_id, named).__getitem__, named))
            if changed:
                choice.add_changed()
            if start:
                choice.add_waiting_and_downstream()
        missing = (
            choice.links.missing(choice.reasons.keys() - choice.spawns.outdated) if start else []
        )
        if not dry_run:
            refuse_missing(missing, force)
            _apply(store, workflow, choice, start=start, everything=statuses >= EVERY_JOB)
    reasons = dict(sorted(choice.reasons.items()))
    conditional = frozenset(choice.conditional & reasons.keys())
    return Reset(workflow_id, reasons, missing, conditional, left_canceled=choice.left_canceled)


def reinitialize(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    status: Statuses = (),
    job_ids: Iterable[int] = (),
    force: bool = False,
    dry_run: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> Reset:
    """Begin a new run of the chosen jobs, those interrupted or changed, and their dependents.

    A job that was canceled on purpose stays so, unless its id or its status is given.
    """
    statuses = job_statuses(status)
    return reset(
        store,
        caller,
        workflow_id,
        status=statuses | INTERRUPTED,
        job_ids=job_ids,
        changed=True,
        keep_cancels=JobStatus.CANCELED not in statuses,
        start=True,
        force=force,
        dry_run=dry_run,
        workdir=workdir,
    )


def rerun(
    store: Store,
    caller: Caller,
    workflow_id: int,
    *,
    include_canceled: bool = False,
    force: bool = False,
    dry_run: bool = False,
    workdir: str | os.PathLike[str] | None = None,
) -> Reset:
    """Begin a new run of what did not succeed, what changed, and all that depends on them.

    Jobs that were canceled on purpose run only with `include_canceled`.
    """
    return reinitialize(
        store,
        caller,
        workflow_id,
        status=DID_NOT_SUCCEED if include_canceled else DID_NOT_SUCCEED - {JobStatus.CANCELED},
        force=force,
        dry_run=dry_run,
        workdir=workdir,
    )


def with_other_setups(store: Store, preview: Reset, setups: Iterable[KeptSetup]) -> Reset:
    """Add to the preview of a rerun the jobs that run again because it is given these setups."""
    workflow_id = preview.workflow_id
    if not (outdated := run_before(store, workflow_id, setups)):
        return preview
    after = store.jobs.dependencies(workflow_id).with_downstream(outdated)
    finished = set(store.jobs.states(workflow_id).indexes([JobStatus.COMPLETED]))
    finished -= preview.removed.keys()
    reasons = dict.fromkeys(finished.intersection(after), DOWNSTREAM) | preview.reasons
    reasons |= dict.fromkeys(finished & outdated, SETUP_CHANGED)
    conditional = preview.conditional - outdated
    return preview._replace(reasons=dict(sorted(reasons.items())), conditional=conditional)


def missing_inputs(store: Store, caller: Caller, workflow_id: int) -> list[str]:
    """List the files and user data that jobs read, that no job writes, and that do not exist."""
    return read_links(store, caller, get_workflow(store, workflow_id).id).missing()


def _apply(
    store: Store, workflow: Workflow, choice: Choice, *, start: bool, everything: bool = False
) -> None:
    from torc.autoscale.triggers import rearm
    from torc.services.jobs.adding import link_added_jobs

    states = choice.states
    if choice.staleness:
        choice.staleness.save()
    # A workflow that was only created stays in its first run.
    is_fresh = start and workflow.first_claim_at is None
    settled = _UNTOUCHED if is_fresh else StateCode.UNINITIALIZED
    has_begun = any(states.codes[job] not in settled for job in choice.reasons)
    if resets := has_begun or (workflow.is_canceled and start):
        store.workflows.reset(workflow.id, choice.reasons)
        cleared = ephemeral_to_clear(choice.links, states, choice.reasons)
        rows = map(choice.links.user_data.rows.__getitem__, cleared)
        store.user_data.update([row._replace(value=replace(row.value, data=None)) for row in rows])
    if resets or everything:
        rearm(store, workflow.id, everything=everything)
    if start:
        choice.spawns.remove()
        link_added_jobs(store, workflow.id)
        store.cutoffs.replace(workflow.id, choice.cutoffs)
        if choice.reasons:
            record_source_times(store, choice.links, states, choice.reasons)
        store.workflows.start(workflow.id)


def ephemeral_to_clear(links: Links, states: JobStates, chosen: Container[int]) -> list[int]:
    """List the positions of the ephemeral user data that a reset of the chosen jobs clears.

    What no job would write again stays, since the new run could not do without it.
    """
    records, cleared = links.user_data, []
    sources = {row.position for row in records.sources()}
    for position, row in records.rows.items():
        writers = records.writers.get(position, [])
        is_kept = (
            any(job not in chosen and states[job] in _HAVE_BEGUN for job in writers)
            or position in sources
            or row.value.name.startswith(_OWN_RECORDS)
        )
        if row.value.is_ephemeral and row.value.data is not None and not is_kept:
            cleared.append(position)
    return cleared


def refuse_missing(missing: list[str], force: bool) -> None:
    """Raise MissingInputs if there are any, unless `force` is given."""
    if missing and not force:
        raise MissingInputs(missing, "; `torc workflows reinit --force` starts without")


def refuse_running(workflow_id: int, states: JobStates) -> None:
    """Raise Conflict if any job is running."""
    if running := sum(map(states.codes.count, (StateCode.RUNNING, StateCode.AHEAD))):
        raise Conflict(
            f"workflow {workflow_id} has {counted(running, 'running job')}; "
            "wait, cancel it, or use --force"
        )
