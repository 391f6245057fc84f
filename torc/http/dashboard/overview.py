"""The views of the whole namespace, and of one workflow's progress."""

from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct

from torc.autoscale.allocations.ledger import read_ledger
from torc.http.dashboard.paging import PAGE_ROWS, Page
from torc.http.dashboard.source import Source
from torc.model.errors import NotFound
from torc.model.records import Runner
from torc.model.states import JobStatus
from torc.services.explain import Situation
from torc.services.views import workflow_state

Document = dict[str, Any]

_MOST_ROUTES = 200
_MOST_LINKS = 8
_MOST_ALLOCATIONS = 200


class WorkflowSearch(Page):
    search: str = ""
    show: Literal["all", "open", "archived"] = "all"


class OneWorkflow(Struct):
    id: int


class RunnerSearch(Page):
    id: int | None = None
    """A workflow's."""


def workflows(source: Source, query: WorkflowSearch) -> Document:
    overview, word = source.overview(), query.search.casefold()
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
        situation = overview.situations.get(each.id) or Situation(source.store, each)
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


def workflow(source: Source, query: OneWorkflow) -> Document:
    situation = Situation(source.store, source.client.workflow(query.id))
    description = situation.workflow.settings.description
    return _progress(situation) | {"description": description, "reasons": list(situation.reasons())}


def routing(source: Source, query: Struct) -> Document:
    overview = source.overview()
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
        "limits": source.store.limits.list(),
    }


def runners(source: Source, query: RunnerSearch) -> Document:
    """The active ones. For a workflow, also those that have left it."""
    store = source.store
    if query.id is None:
        found, workflow_ids = store.runners.active(), list(source.overview().situations)
    else:
        both = store.runners.of(query.id) + store.runners.active(query.id)
        found, workflow_ids = list({runner.id: runner for runner in both}.values()), [query.id]
    found.sort(key=lambda runner: (not runner.is_active, -(runner.ended_at or 0), runner.id))
    allocations = source.memo.get(
        ("allocations", query.id), lambda: _allocations(source, workflow_ids, query.id is None)
    )
    return query.of(len(found)) | {
        "items": list(map(runner_row, found[query.rows(len(found))])),
        "allocations": allocations,
        "now": store.now(),
    }


def runner_row(runner: Runner) -> Document:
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


def _allocations(source: Source, workflow_ids: list[int], only_live: bool) -> list[Document]:
    found = [
        (workflow_id, allocation)
        for workflow_id in workflow_ids
        for allocation in read_ledger(source.store, workflow_id).allocations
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
