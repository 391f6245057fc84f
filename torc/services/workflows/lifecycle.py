"""Reads, changes, cancels and deletes whole workflows."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from torc.model.errors import BrokerError, Conflict, InvalidInput, NotFound, TorcError
from torc.model.failure_limit import failure_limit
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.checks import as_stored, checked_id
from torc.services.plain_json import plain_json
from torc.services.workflows.deletions import deletion_error
from torc.services.workflows.status import Status
from torc.store import Store

log = logging.getLogger(__name__)

_MAINTENANCE_SECONDS = 0.25
_LEDGER = "allocations"


def get_workflow(store: Store, workflow_id: int) -> Workflow:
    """Return a workflow, with its jobs counted by status."""
    try:
        return store.workflows.get(checked_id(workflow_id, "workflow"))
    except NotFound as error:
        raise deletion_error(store, workflow_id) or error from None


def list_workflows(
    store: Store, *, user: str | None = None, archived: bool | None = None
) -> list[Workflow]:
    """List the namespace's workflows, oldest first: all, one user's, or those (not) archived."""
    return [
        workflow
        for workflow in store.workflows.all()
        if user in (None, workflow.settings.user)
        and archived in (None, workflow.settings.is_archived)
    ]


def read_status(store: Store, workflow_id: int) -> Status:
    """Return a workflow with its queues, runners and allocations.

    It costs the same for any number of jobs. Lost runners are reaped first.
    """
    workflow, ledger = get_workflow(store, workflow_id), None
    # A broker that refuses writes can still be read.
    with suppress(BrokerError), store.without_retries():
        store.maintain(_MAINTENANCE_SECONDS)
        workflow = get_workflow(store, workflow_id)
    if has_allocations(store, workflow_id):
        from torc.autoscale.allocations.progress import recent_ledger

        ledger = recent_ledger(store, workflow)
    queues, runners = store.workflows.queues(workflow_id), store.runners.active(workflow_id)
    return Status(workflow, queues, runners, ledger)


def update_workflow(
    store: Store,
    workflow_id: int,
    *,
    name: str | None = None,
    description: str | None = None,
    project: str | None = None,
    metadata: Mapping[str, Any] | None = None,
    user: str | None = None,
    is_archived: bool | None = None,
    max_failures: int | str | None = None,
) -> Workflow:
    """Change the given fields of a workflow, and return it."""
    if name is not None and not name.strip():
        raise InvalidInput("a workflow's name cannot be empty")
    given = {
        "name": name,
        "description": description,
        "project": project,
        "metadata": None if metadata is None else plain_json(dict(metadata), "metadata"),
        "user": user,
        "is_archived": is_archived,
        "max_failures": failure_limit(max_failures),
    }
    changes = {key: value for key, value in given.items() if value is not None}
    return change_settings(store, workflow_id, changes)


def change_settings(store: Store, workflow_id: int, changes: Mapping[str, Any]) -> Workflow:
    """Replace these fields of a workflow's `WorkflowSettings`, and return the workflow."""
    store.workflows.update(
        workflow_id, lambda settings: as_stored(replace(settings, **changes), "workflow")
    )
    return get_workflow(store, workflow_id)


def cancel_workflow(store: Store, workflow_id: int) -> int:
    """Cancel a workflow's unfinished jobs and allocations; return the number of allocations."""
    workflow = get_workflow(store, workflow_id)
    if not _has_ended(store, workflow):
        store.workflows.cancel(workflow.id)
    return _cancel_allocations(store, workflow_id)


def lift_cancel(store: Store, workflow_id: int, *, force: bool = False) -> None:
    """Make a canceled workflow an ordinary one again. Its jobs keep their states."""
    workflow = get_workflow(store, workflow_id)
    if workflow.counts[JobStatus.RUNNING] and not force:
        raise Conflict(
            f"workflow {workflow_id} has running jobs; wait, cancel it, or pass force=True"
        )
    if workflow.is_canceled:
        store.workflows.reset(workflow_id, [])


def delete_workflow(store: Store, workflow_id: int) -> None:
    """Stop a workflow's jobs and allocations, and remove all that is stored. Log files stay."""
    if has_allocations(store, workflow_id):
        # Once it is canceled, nobody asks for more.
        cancel_workflow(store, workflow_id)
    store.workflows.delete(workflow_id)


def _has_ended(store: Store, workflow: Workflow) -> bool:
    """Whether it has run to its end, so that a cancel would only falsify its outcome."""
    attended = (runner.offer.workflow_id for runner in store.runners.active())
    return bool(workflow.is_complete and workflow.total_jobs) and workflow.id not in attended


def has_allocations(store: Store, workflow_id: int) -> bool:
    """Say whether a workflow was ever submitted, without importing the cluster code."""
    return store.documents.raw(workflow_id, _LEDGER) is not None


def _cancel_allocations(store: Store, workflow_id: int) -> int:
    if not has_allocations(store, workflow_id):
        return 0
    from torc.autoscale.scaler import cancel_allocations

    try:
        return cancel_allocations(store, workflow_id)
    except BrokerError:
        raise
    except TorcError as error:
        log.warning("could not cancel the allocations of workflow %d: %s", workflow_id, error)
        return 0
