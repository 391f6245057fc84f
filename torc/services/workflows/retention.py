"""Finds the workflows that ended long ago."""

from torc.model.records import Workflow
from torc.services.workflows.lifecycle import list_workflows
from torc.store import Store


def ended_before(store: Store, seconds: float, *, user: str | None = None) -> list[Workflow]:
    """List the workflows, of all users or of one, that ended over `seconds` ago.

    Archived ones are left out.
    """
    return [
        workflow
        for workflow in list_workflows(store, user=user, archived=False)
        if workflow.is_complete
        and workflow.finished_at is not None
        and workflow.read_at - workflow.finished_at > seconds
    ]


def is_as_it_ended(store: Store, workflow: Workflow) -> bool:
    """Whether a workflow has been neither rerun nor archived since it was read."""
    now = store.workflows.get(workflow.id)
    return now.finished_at == workflow.finished_at and not now.settings.is_archived
