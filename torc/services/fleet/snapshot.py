"""Reads what `torc top` shows."""

import msgspec

from torc.model.records import Runner, Workflow
from torc.model.states import JobStatus
from torc.services.explain import Reason, Situation
from torc.services.fleet.routing import Failure, Route, read_overview, recent_failures
from torc.store import Store

_MOST_WORKFLOWS = 20
_FEWEST_WORKFLOWS = 5
_MOST_FAILURES = 5


class Progress(msgspec.Struct):
    """How far a workflow has come, and what it waits for."""

    id: int
    name: str
    jobs_by_status: dict[JobStatus, int]
    reason: Reason
    seconds_left: float | None


class Snapshot(msgspec.Struct):
    """A namespace at one moment."""

    namespace: str
    time: float
    open_workflows: int
    workflows: list[Progress]
    """The newest that are open, and then the newest that have ended."""
    routes: list[Route]
    runners: list[Runner]
    failures: list[Failure]


def read_snapshot(store: Store) -> Snapshot:
    """Read a namespace's newest workflows, its routes, runners and latest failures."""
    overview = read_overview(store)
    newest = sorted(overview.workflows, key=lambda each: (each.is_complete, -each.id))
    shown = newest[: min(max(len(overview.situations), _FEWEST_WORKFLOWS), _MOST_WORKFLOWS)]
    return Snapshot(
        store.namespace,
        store.now(),
        len(overview.situations),
        [
            _progress(each, overview.situations.get(each.id) or Situation(store, each))
            for each in shown
        ],
        overview.routes,
        overview.runners,
        recent_failures(store, shown, _MOST_FAILURES),
    )


def _progress(workflow: Workflow, situation: Situation) -> Progress:
    reason, left = situation.leading_reason(), situation.seconds_left()
    return Progress(workflow.id, workflow.settings.name, workflow.counts, reason, left)
