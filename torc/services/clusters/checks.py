"""Checks, before anything is submitted, that every job can have a node."""

import logging
from collections.abc import Sequence

from torc.autoscale.allocations.ledger import Scope
from torc.autoscale.planning.demand import timeouts_of
from torc.autoscale.planning.descriptions import describe
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools, Unservable
from torc.autoscale.planning.tags import Placer, distinct
from torc.model.graph import JobGraph
from torc.model.resources import Shape
from torc.model.workflow import Action
from torc.schedulers.request import Site

log = logging.getLogger(__name__)


def node_actions(actions: Sequence[Action], planner: Planner) -> list[Action]:
    """Return the actions that ask the planner's scheduler for nodes."""
    wanted = ("schedule_nodes", planner.pools.site.kind)
    return [one for one in actions if (one.action_type, one.scheduler_type) == wanted]


def scope_for(actions: Sequence[Action], planner: Planner) -> Scope:
    """Say which jobs torc plans for: all, or only tagged ones if the spec asks for its nodes."""
    if not node_actions(actions, planner):
        return "all"
    return "tagged" if planner.pools.placements else "none"


def place_graph(graph: JobGraph, site: Site, *, pooled: bool = False) -> tuple[Planner, Placer]:
    """Resolve a graph's tags in place, and refuse it if some job could never have a node."""
    placer = Placer(site, pooled=pooled, has_schedulers=bool(graph.schedulers))
    profiles = distinct(graph.jobs.profiles)
    if placer.learn(profiles):
        placed = {id(profile): placer.place(profile) for profile in profiles}
        graph.jobs.profiles = [placed[id(profile)] for profile in graph.jobs.profiles]
    timeouts = timeouts_of(map(placer.place, profiles))
    planner = Planner(Pools(site, graph.settings, graph.schedulers, placer.placements, timeouts))
    shapes = [placer.place(profile).shape for profile in profiles if not profile.labels]
    check(planner, placer, shapes, scope_for(graph.actions, planner))
    return planner, placer


def check(planner: Planner, placer: Placer, shapes: Sequence[Shape], scope: Scope) -> None:
    """Refuse jobs within `scope` that could never have a node, and warn of what may surprise."""
    pools, own_queues = planner.pools, set()
    warnings = [*placer.warnings, *pools.queue_warnings(pools.backend.settings.queue)]
    is_direct = pools.workflow.execution_config.mode == "direct"
    for scheduler in pools.schedulers:
        request = pools.of_scheduler(scheduler, Shape())
        own_queues.add(request.queue)
        warnings += pools.warnings(request)
        widths = {min(s.num_nodes, 2) for s in shapes if s.scheduler in ("", scheduler.name)}
        if scheduler.nodes > 1 and len(widths) > 1 and is_direct:
            warnings.append(
                f"beside jobs of several nodes, scheduler {scheduler.name!r} runs jobs of one node "
                "only on the first; execution_config.mode: slurm spreads them"
            )
    for shape in shapes:
        try:
            pool = pools.of(shape)
        except Unservable as error:
            if scope == "all" or (scope == "tagged" and shape.placement):
                raise
            warnings.append(str(error))
        else:
            if pool.of_workers or scope == "all":
                warnings += pools.warnings(pool.largest)
            elif own_queues and own_queues.isdisjoint(("", pool.largest.queue)):
                warnings.append(
                    f"no scheduler of the spec can run a job of {describe(shape)}; "
                    f"`torc watch --auto-schedule` would ask {pool.largest.queue} for it"
                )
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
