"""Finds the workflows that ended long ago."""

from torc.model.records import Workflow
from torc.services.workflows.lifecycle import list_workflows
from torc.store import Store


def ended_before(store: Store, seconds: float, *, user: str | None = None) -> list[Workflow]:
    """List the workflows, of all users or of one, that ended over `seconds` ago.

    Archived ones are left out, and so are those that wait for more jobs.
    """
    return [
        workflow
        for workflow in list_workflows(store, user=user, archived=False)
        if workflow.is_complete
        and workflow.finished_at is not None
        and workflow.read_at - workflow.finished_at > seconds
        and not _awaits_jobs(store, workflow)
    ]


def is_as_it_ended(store: Store, workflow: Workflow) -> bool:
    """Whether a workflow has not been rerun, archived or attached to since it was read."""
    now = store.workflows.get(workflow.id)
    is_kept = now.settings.is_archived or _awaits_jobs(store, now)
    return now.finished_at == workflow.finished_at and not is_kept


def _awaits_jobs(store: Store, workflow: Workflow) -> bool:
    """Whether it is only between jobs, as an idle executor's is. A killed one keeps the setting."""
    is_open = workflow.settings.compute_node_ignore_workflow_completion
    return is_open and store.transfers.has_listener(workflow.id)
