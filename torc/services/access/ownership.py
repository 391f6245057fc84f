"""Finds the workflow that a record belongs to."""

from torc.model.records import RESULTS_PER_JOB
from torc.services.workflows.notes import Notes
from torc.store import Store

NUMBERS_PER_WORKFLOW = 10**9
"""The id of an event or allocation is its workflow's id times this, plus its number there."""

_TABLES = {
    "files": "files",
    "user_data": "user_data",
    "resource_requirements": "requirements",
    "failure_handlers": "failure_handlers",
    "slurm_schedulers": "schedulers",
}


def workflow_of(store: Store, kind: str, record_id: int) -> int | None:
    """Return the workflow of a record of a kind that the API names, or None for a runner."""
    match kind:
        case "workflows":
            return record_id
        case "jobs":
            return store.jobs.locate(record_id)[0]
        case "results":
            return store.jobs.locate(record_id // RESULTS_PER_JOB)[0]
        case "events" | "scheduled_compute_nodes":
            return record_id // NUMBERS_PER_WORKFLOW
        case "compute_nodes":
            node = Notes(store, "compute_nodes").find(record_id)
            return int(node["workflow_id"]) if node else None
        case "local_schedulers":
            return int(Notes(store, "local_schedulers").get(record_id)["workflow_id"])
        case _ if kind in _TABLES:
            return int(getattr(store, _TABLES[kind]).column.locate(record_id)[0])
    return None
