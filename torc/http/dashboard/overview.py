"""Serves the views of the whole namespace, and of one workflow's progress."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.paging import PAGE_ROWS, Page
from torc.model.errors import NotFound
from torc.model.records import Runner
from torc.model.states import JobStatus
from torc.services.broker import broker_time
from torc.services.explain import Situation
from torc.services.fleet.runners import list_allocations
from torc.services.views import workflow_state

Document = dict[str, Any]

_MOST_ROUTES = 200
_MOST_LINKS = 8
_MOST_ALLOCATIONS = 200


class WorkflowSearch(Page):
    """A filter on the workflows."""

    search: str = ""
    show: Literal["all", "open", "archived"] = "all"


class OneWorkflow(Struct):
    """A request about one workflow."""

    id: int


class RunnerSearch(Page):
    """A request for the active runners, or for those of a workflow."""

    id: int | None = None
    """A workflow's."""


def workflows(backend: Backend, query: WorkflowSearch) -> Document:
    """Return a page of workflows with their progress, and the namespace's totals."""
    overview, word = backend.overview(), query.search.casefold()
    found = [
        each
        for each in sorted(overview.workflows, key=lambda each: (each.is_complete, -each.id))
        if each.settings.is_archived == (query.show == "archived")
        and not (query.show == "open" and each.is_complete)
        and (
            word in f"{each.settings.name} {each.settings.user}".casefold() or word == str(each.id)
        )
    ]
    items = []
    for each in found[query.rows(len(found))]:
        situation = overview.situations.get(each.id) or Situation(backend.store, each)
        with suppress(NotFound):  # Deleted since the overview was read.
            items.append(_progress(situation) | {"reason": situation.leading_reason()})
    return query.of(len(found)) | {
        "items": items,
        "stored": len(overview.workflows),
        "open": len(overview.situations),
        "running": sum(each.counts[JobStatus.RUNNING] for each in overview.workflows),
        "ready": sum(route.ready for route in overview.routes),
        "stranded": sum(route.stranded for route in overview.routes),
        "runners": len(overview.runners),
    }


def workflow(backend: Backend, query: OneWorkflow) -> Document:
    """Return a workflow's progress, and all that it waits for."""
    situation = Situation(backend.store, backend.client.workflow(query.id))
    description = situation.workflow.settings.description
    return _progress(situation) | {"description": description, "reasons": list(situation.reasons())}


def routing(backend: Backend, query: Struct) -> Document:
    """Return each label set's jobs with the runners that cover it, and the limits."""
    overview = backend.overview()
    runners = {runner.id: runner for runner in overview.runners}
    names = {each.id: each.settings.name for each in overview.workflows}
    routes = [
        {
            "labels": route.labels,
            "ready": route.ready,
            "unfinished": route.unfinished,
            "stranded": route.stranded,
            "oldest_seconds": route.oldest_seconds,
            "reason": route.reason,
            "workflow_count": len(route.workflow_ids),
            "workflows": [{"id": at, "name": names[at]} for at in route.workflow_ids[:_MOST_LINKS]],
            "runner_count": len(route.runner_ids),
            "runners": [runner_row(runners[at]) for at in route.runner_ids[:_MOST_LINKS]],
        }
        for route in overview.routes[:_MOST_ROUTES]
    ]
    used = {runner_id for route in overview.routes for runner_id in route.runner_ids}
    spare = [runner for runner in overview.runners if runner.id not in used]
    return {
        "routes": routes,
        "total": len(overview.routes),
        "spare_count": len(spare),
        "spare": list(map(runner_row, spare[:PAGE_ROWS])),
        "limits": backend.client.limits(),
    }


def runners(backend: Backend, query: RunnerSearch) -> Document:
    """Return a page of active runners; for a workflow, also those that have left it."""
    found = backend.client.runners(query.id)
    workflow_ids = list(backend.overview().situations) if query.id is None else [query.id]
    found.sort(key=lambda runner: (not runner.is_active, -(runner.ended_at or 0), runner.id))
    allocations = backend.cache.get(
        ("allocations", query.id), lambda: _allocations(backend, workflow_ids, query.id is None)
    )
    return query.of(len(found)) | {
        "items": list(map(runner_row, found[query.rows(len(found))])),
        "allocations": allocations,
        "now": broker_time(backend.store),
    }


def runner_row(runner: Runner) -> Document:
    """Describe a runner for a table."""
    offer, uses, has = runner.offer, runner.in_use, runner.offer.capacity.pooled
    return {
        "id": runner.id,
        "host": offer.hostname,
        "labels": offer.labels,
        "workflow_id": offer.workflow_id,
        "allocation": offer.allocation,
        "state": runner.activity,
        "is_active": runner.is_active,
        "note": runner.note,
        "jobs": (uses.jobs, has.max_parallel_jobs),
        "cpus": (uses.num_cpus, has.num_cpus),
        "memory_mib": (uses.memory_mib, has.memory_mib),
        "gpus": (uses.num_gpus, has.num_gpus),
        "claimed": runner.claimed,
        "claims_until": runner.claims_until,
        "seen_at": runner.seen_at,
    }


def _progress(situation: Situation) -> Document:
    workflow = situation.workflow
    return {
        "id": workflow.id,
        "name": workflow.settings.name,
        "user": workflow.settings.user,
        "run_id": workflow.run_id,
        "counts": workflow.counts,
        "total": workflow.total_jobs,
        "is_started": workflow.is_started,
        "is_complete": workflow.is_complete,
        "state": workflow_state(workflow),
        "age": situation.since(workflow.created_at),
        "elapsed": workflow.elapsed_seconds,
        "seconds_left": situation.seconds_left(),
    }


def _allocations(backend: Backend, workflow_ids: list[int], only_live: bool) -> list[Document]:
    found = [
        (workflow_id, allocation)
        for workflow_id in workflow_ids
        for allocation in list_allocations(backend.store, workflow_id)
        if allocation.is_live or not only_live
    ]
    found.sort(key=lambda pair: (not pair[1].is_live, -pair[1].submitted_at))
    return [
        {
            "workflow_id": workflow_id,
            "id": each.id or each.name,
            "state": each.state,
            "reason": each.reason,
            "queue": each.request.queue or each.request.pool,
            "nodes": each.request.nodes,
            "cpus": each.request.cpus,
            "memory_mib": each.request.memory_mib,
            "gpus": each.request.gpus,
            "walltime": each.request.walltime_seconds,
            "submitted_at": each.submitted_at,
        }
        for workflow_id, each in found[:_MOST_ALLOCATIONS]
    ]
