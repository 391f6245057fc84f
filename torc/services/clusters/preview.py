"""Works out what a submission would ask for, and changes nothing."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Scope
from torc.autoscale.allocations.tracker import job_name, submission_for
from torc.autoscale.planning.demand import Demand, Supply, timeouts_of
from torc.autoscale.planning.descriptions import describe_request
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools
from torc.autoscale.planning.reasons import explain_written
from torc.autoscale.planning.stages import startable
from torc.autoscale.planning.tags import Placer
from torc.autoscale.scaler import Scaler, free_units
from torc.autoscale.scheduling import find_scheduler
from torc.autoscale.triggers import Triggers
from torc.model.graph import JobGraph, JobProfile
from torc.model.states import FINISHED, JobStatus
from torc.model.workflow import Action
from torc.schedulers.backend import Submission
from torc.schedulers.errors import SchedulerError, TooLarge, WalltimeRefused
from torc.schedulers.request import Request, Site
from torc.server import find_endpoint
from torc.services.clusters.checks import check, node_actions, place_graph, scope_for
from torc.settings import Settings
from torc.store import Store
from torc.store.connection.endpoints import child_environment

log = logging.getLogger(__name__)


class PlannedAllocation(NamedTuple):
    """Equal allocations that would be asked for."""

    request: Request
    copies: int
    when: str
    """`now`, or what they wait for."""
    submission: Submission
    reasons: list[str]
    """Why it has its size and its walltime."""


_Entry = tuple[Request, int, str, list[str]]


def preview_graph(settings: Settings, graph: JobGraph, site: Site) -> list[PlannedAllocation]:
    """List the allocations that submitting a new workflow would ask for."""
    planner, _ = place_graph(graph, site)
    roots = [not needs for needs in graph.jobs.dependencies]
    demand = _demand(zip(graph.jobs.profiles, roots, strict=True))
    actions = [(one, _is_due_at_start(one, roots)) for one in node_actions(graph.actions, planner)]
    scope = scope_for(graph.actions, planner)
    return _described(settings, "ID", planner, _entries(planner, demand, scope, actions))


def preview_workflow(
    store: Store, settings: Settings, workflow_id: int, site: Site
) -> list[PlannedAllocation]:
    """List the allocations that submitting a stored workflow would ask for."""
    workflow, scaler = store.workflows.get(workflow_id), Scaler(store, workflow_id)
    ledger = scaler.allocations.ledger
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    states, graph = store.jobs.states(workflow_id), store.jobs.dependencies(workflow_id)
    ready = startable(states, graph)
    placer = Placer(site, has_schedulers=bool(schedulers), ledger=ledger)
    changes = placer.has_work and placer.learn(store.jobs.profiles(workflow_id).values())
    jobs = store.jobs.read(workflow_id, states.indexes(set(JobStatus) - FINISHED))
    demand = _demand(
        (placer.place(job.profile) if changes else job.profile, ready[job.index]) for job in jobs
    )
    demand.free_units = free_units(store)
    timeouts = timeouts_of(store.jobs.profiles(workflow_id).values())
    placements = placer.placements | ledger.placements
    planner = Planner(Pools(site, workflow.settings, schedulers, placements, timeouts))
    triggers = Triggers(store, workflow_id)
    due = [action for _, action in triggers.due("schedule_nodes")]
    pending = node_actions([action for _, action in triggers.pending()], planner)
    actions = [
        (one, one in due if workflow.is_started else _is_due_at_start(one, ready))
        for one in pending
    ]
    scope = scope_for(pending, planner)
    check(planner, placer, list(demand.unfinished), scope)
    supply = scaler.supply(workflow, store.jobs.running(workflow_id)) if ledger.site else []
    entries = _entries(planner, demand, scope, actions, supply)
    return _described(settings, workflow_id, planner, entries)


def preview_action(
    store: Store, settings: Settings, workflow_id: int, site: Site, action: Action
) -> list[PlannedAllocation]:
    """List the allocations that one `schedule_nodes` action would ask for."""
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    planner = Planner(Pools(site, store.workflows.get(workflow_id).settings, schedulers))
    demand = Scaler(store, workflow_id).demand()
    entries = _entries(planner, demand, "none", [(action, True)])
    return _described(settings, workflow_id, planner, entries)


def _described(
    settings: Settings, workflow_id: int | str, planner: Planner, entries: Iterable[_Entry]
) -> list[PlannedAllocation]:
    site, workflow, endpoint = planner.pools.site, planner.pools.workflow, find_endpoint(settings)
    planned = []
    for request, copies, when, why in entries:
        name = job_name(workflow_id, request, "")
        submission = submission_for(site, endpoint, workflow_id, workflow, request, name)
        planned.append(PlannedAllocation(request, copies, when, submission, why))
        try:
            planner.pools.backend.check(submission, child_environment(endpoint))
        except (TooLarge, WalltimeRefused) as error:
            log.warning("%s would be refused: %s", describe_request(request), error)
        except SchedulerError:
            continue  # A plan can be made where the scheduler is not.
    return planned


def _entries(
    planner: Planner,
    demand: Demand,
    scope: Scope,
    actions: Sequence[tuple[Action, bool]],
    supply: Sequence[Supply] = (),
) -> Iterator[_Entry]:
    """Plan the allocations. Each action comes with whether it is due."""
    for action, is_due in actions:
        scheduler = find_scheduler(planner.pools.schedulers, action.scheduler)
        request = planner.as_written(scheduler, demand, action.start_one_worker_per_node)
        request = replace(request, max_parallel_jobs=action.max_parallel_jobs)
        when = "now" if is_due else action.trigger_type
        yield request, action.num_allocations, when, explain_written(request)
    if scope == "none":
        return
    now = demand if scope == "all" else demand.of_placements()
    planned: list[Request] = []
    why: dict[Request, list[str]] = {}
    while (batch := planner.plan(now, [*supply, *_pending(planner, planned)])).requests:
        planned += batch.requests
        why |= batch.reasons
    yield from ((one, count, "now", why[one]) for one, count in Counter(planned).items())
    # The later stages depend on how the jobs go, so this shows only each other pool's kind.
    served = {request.pool for request in planned} | {one.request.pool for one in supply}
    later = planner.plan(Demand(now.later))
    for request, count in Counter(later.requests).items():
        if request.pool not in served:
            yield request, count, "when its jobs are ready", later.reasons[request]


def _pending(planner: Planner, requests: Sequence[Request]) -> list[Supply]:
    return [
        Supply(10**9 + key, request, True, (planner.room(request),))
        for key, request in enumerate(requests)
    ]


def _demand(jobs: Iterable[tuple[JobProfile, bool]]) -> Demand:
    """Count jobs, each of which comes with whether it is ready."""
    demand = Demand()
    for (profile, is_ready), count in Counter(jobs).items():
        if not profile.labels:
            (demand.ready if is_ready else demand.later)[profile.shape] += count
    return demand


def _is_due_at_start(action: Action, ready: list[bool]) -> bool:
    if action.trigger_type == "on_jobs_ready":
        return all(ready[index] for index in action.jobs)
    return action.trigger_type == "on_workflow_start"
