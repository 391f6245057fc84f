"""Serves the views of the whole namespace, and of one workflow's progress."""

from collections import Counter, defaultdict
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.limits import limit_row
from torc.http.dashboard.paging import PAGE_ROWS, Page
from torc.model.errors import NotFound
from torc.model.records import Runner
from torc.model.states import JobStatus
from torc.services.broker import broker_time
from torc.services.explain import Situation
from torc.services.fleet.limit_use import read_limit_uses
from torc.services.fleet.losses import Affected, affected_jobs, runners_out_of_touch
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
    out_of_touch = Counter(map(_state, _out_of_touch(backend)))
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
        "runners": sum(not runner.is_silent for runner in overview.runners),
        "silent_runners": out_of_touch["silent"],
        "lost_runners": out_of_touch["lost"],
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
    uses = backend.cache.get("limits", lambda: read_limit_uses(backend.store))
    now, awaited = broker_time(backend.store), defaultdict(set)
    for use in uses:
        for waiters in use.waiters:
            awaited[waiters.queue.labels].add(use.limit.name)
    routes = [
        {
            "labels": route.labels,
            "ready": route.ready,
            "unfinished": route.unfinished,
            "stranded": route.stranded,
            "awaited_limits": sorted(awaited[route.labels]),
            "oldest_seconds": route.oldest_seconds,
            "reasons": route.reasons,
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
        "limits": [limit_row(use, now) for use in uses],
    }


def runners(backend: Backend, query: RunnerSearch) -> Document:
    """Return a page of runners, the silent and lost first; for a workflow, also those that left."""
    found = backend.client.runners(query.id)
    if query.id is None:
        found = list({each.id: each for each in _out_of_touch(backend) + found}.values())
    workflow_ids = list(backend.overview().situations) if query.id is None else [query.id]
    found.sort(key=lambda runner: (not runner.is_active, -(runner.ended_at or 0), runner.id))
    found.sort(key=lambda runner: _state(runner) not in ("silent", "lost"))
    shown = found[query.rows(len(found))]
    affected = affected_jobs(backend.store, shown, _MOST_LINKS)
    allocations = backend.cache.get(
        ("allocations", query.id), lambda: _allocations(backend, workflow_ids, query.id is None)
    )
    return query.of(len(found)) | {
        "items": [runner_row(each) | _loss(each, affected.get(each.id)) for each in shown],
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
        "state": _state(runner),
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


def _state(runner: Runner) -> str:
    """However a loss became known, it is one state here."""
    return "lost" if runner.status == "dead" else runner.activity


def _out_of_touch(backend: Backend) -> list[Runner]:
    return backend.cache.get("out of touch", lambda: runners_out_of_touch(backend.store))


def _loss(runner: Runner, affected: Affected | None) -> Document:
    if affected is None:
        return {}
    loss = affected._asdict() | {"status": runner.status, "by": runner.stopped_by}
    jobs = [{"id": job.id, "name": job.name, "status": job.status} for job in affected.examples]
    return {"loss": loss | {"examples": jobs}}


def _progress(situation: Situation) -> Document:
    workflow = situation.workflow
    return {
        "id": workflow.id,
        "name": workflow.settings.name,
        "user": workflow.settings.user,
        "run_id": workflow.run_id,
        "counts": workflow.counts,
        "total": workflow.total_jobs,
        "flaky": workflow.flaky_jobs,
        "is_started": workflow.is_started,
        "is_complete": workflow.is_complete,
        "state": workflow_state(workflow),
        "age": situation.since(workflow.created_at),
        "elapsed": workflow.elapsed_seconds,
        "elapsed_in_all_runs": workflow.seconds_in_all_runs,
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
