"""What submitting a graph would ask for, worked out without broker or submission."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Scope
from torc.autoscale.planning.demand import Demand, Supply
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Unservable, describe
from torc.autoscale.scheduling import find_scheduler
from torc.model.resources import Shape
from torc.model.workflow import Action
from torc.schedulers.backend import backend_for
from torc.schedulers.request import Request


class Intent(NamedTuple):
    request: Request
    copies: int
    when: str
    """`now`, or the trigger that it waits for."""


def node_actions(actions: Sequence[Action], planner: Planner) -> list[Action]:
    if planner.pools.site.kind != "slurm":
        return []
    return [a for a in actions if (a.action_type, a.scheduler_type) == ("schedule_nodes", "slurm")]


def scope_for(actions: Sequence[Action], planner: Planner) -> Scope:
    """A spec that schedules its own nodes is left to do so, but for its tagged jobs."""
    if not node_actions(actions, planner):
        return "all"
    return "tagged" if planner.pools.placements else "none"


def check(planner: Planner, shapes: Sequence[Shape], scope: Scope) -> list[str]:
    """Raise if jobs that torc must find nodes for can have none. Returns lesser doubts."""
    pools, own_queues = planner.pools, set()
    doubts = pools.queue_doubts(pools.site.section.queue)
    for scheduler in pools.schedulers:
        request = pools.of_scheduler(scheduler, Shape())
        own_queues.add(request.queue)
        backend_for(pools.site).prepare(0, pools.workflow, request, "check")
        doubts += pools.doubts(request)
    for shape in shapes:
        try:
            pool = pools.of(shape)
        except Unservable as error:
            if scope == "all" or (scope == "tagged" and shape.placement):
                raise
            doubts.append(str(error))
        else:
            if pool.of_workers:
                doubts += pools.doubts(pool.largest)
            elif scope != "all" and own_queues and own_queues.isdisjoint(("", pool.largest.queue)):
                doubts.append(
                    f"no scheduler of the spec can run a job of {describe(shape)}; "
                    f"`torc watch --auto-schedule` would ask {pool.largest.queue} for it"
                )
    return list(dict.fromkeys(doubts))


def intents(
    planner: Planner,
    demand: Demand,
    scope: Scope,
    actions: Sequence[tuple[Action, bool]],
    supply: Sequence[Supply] = (),
) -> Iterator[Intent]:
    """Each action comes with whether it is due."""
    for action, is_due in actions:
        scheduler = find_scheduler(planner.pools.schedulers, action.scheduler)
        request = planner.as_written(scheduler, demand, action.start_one_worker_per_node)
        request = replace(request, max_parallel_jobs=action.max_parallel_jobs)
        yield Intent(request, action.num_allocations, "now" if is_due else action.trigger_type)
    if scope == "none":
        return
    now = demand if scope == "all" else demand.of_placements()
    planned: list[Request] = []
    while batch := planner.plan(now, [*supply, *_pending(planner, planned)]).requests:
        planned += batch
    yield from (Intent(request, count, "now") for request, count in Counter(planned).items())
    # The later stages depend on how the jobs go, so this shows only each other pool's kind.
    served = {request.pool for request in planned} | {one.request.pool for one in supply}
    later = [r for r in planner.plan(Demand(now.later)).requests if r.pool not in served]
    yield from (
        Intent(request, count, "when its jobs are ready")
        for request, count in Counter(later).items()
    )


def _pending(planner: Planner, requests: Sequence[Request]) -> list[Supply]:
    return [
        Supply(10**9 + key, request, True, (planner.room(request),))
        for key, request in enumerate(requests)
    ]
