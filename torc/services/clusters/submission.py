"""Submitting a workflow: check that it can run, resolve its tags, start it, ask for nodes."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import Allocation, Ledger, Scope, read_ledger, update_ledger
from torc.autoscale.allocations.tracker import make_output_dir
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools
from torc.autoscale.planning.tags import Placer, distinct
from torc.autoscale.scaler import Scaler
from torc.autoscale.triggers import Triggers
from torc.model.errors import Conflict
from torc.model.graph import JobGraph
from torc.model.resources import Shape
from torc.model.units import parse_walltime
from torc.schedulers.request import Kind, Site
from torc.schedulers.shell import SchedulerError
from torc.services.clusters import preview
from torc.settings import Settings
from torc.store import Store

log = logging.getLogger(__name__)


def submit(
    store: Store,
    settings: Settings,
    workflow_id: int,
    *,
    start: Callable[[], None],
    kind: Kind | None = None,
    auto_schedule: bool = False,
    **choices: Any,
) -> list[Allocation]:
    """Submit a stored workflow. `start` releases its jobs; `choices` are those of `site_of`."""
    site = site_of(settings, store, workflow_id, kind, **choices)
    scope = adopt(store, settings, workflow_id, site)
    start()
    return launch(store, workflow_id, scope, supervised=auto_schedule)


def site_of(
    settings: Settings,
    store: Store | None = None,
    workflow_id: int = 0,
    kind: Kind | None = None,
    *,
    output_dir: str | os.PathLike[str] | None = None,
    walltime: str | None = None,
    partition: str | None = None,
    max_parallel_jobs: int | None = None,
    config_file: str | None = None,
) -> Site:
    """These settings and choices, laid over what a stored workflow was submitted with."""
    return scheduling.site_for(
        settings,
        read_ledger(store, store.workflows.get(workflow_id).id).site if store else None,
        kind,
        output_dir=os.fspath(output_dir) if output_dir else None,
        walltime_seconds=parse_walltime(walltime) if walltime else None,
        partition=partition,
        max_parallel_jobs=max_parallel_jobs,
        config_file=config_file,
    )


def place_graph(graph: JobGraph, site: Site, *, pooled: bool = False) -> tuple[Planner, Placer]:
    """Resolve a graph's tags in place, and refuse it if some job could never have a node."""
    placer = Placer(site, pooled=pooled, has_schedulers=bool(graph.schedulers))
    profiles = distinct(graph.jobs.profiles)
    if placer.learn(profiles):
        placed = {id(profile): placer.place(profile) for profile in profiles}
        graph.jobs.profiles = [placed[id(profile)] for profile in graph.jobs.profiles]
    planner = Planner(Pools(site, graph.settings, graph.schedulers, placer.placements))
    shapes = [placer.place(profile).shape for profile in profiles if not profile.labels]
    check(planner, placer, shapes, preview.scope_for(graph.actions, planner))
    return planner, placer


def create(
    store: Store,
    settings: Settings,
    graph: JobGraph,
    site: Site,
    create_held: Callable[[JobGraph], int],
    *,
    pooled: bool = False,
) -> tuple[int, Scope]:
    """Like `adopt` for a new workflow, of which nothing is stored if it could not run."""
    planner, placer = place_graph(graph, site, pooled=pooled)
    make_output_dir(site)
    workflow_id = create_held(graph)
    scheduling.attach(store, settings, workflow_id, site)
    scheduling.resolve_tags(store, workflow_id, placer)
    return workflow_id, preview.scope_for(graph.actions, planner)


def adopt(
    store: Store,
    settings: Settings,
    workflow_id: int,
    site: Site,
    *,
    pooled: bool = False,
    refuses: bool = True,
) -> Scope:
    """Check a stored workflow, attach it and resolve its tags. Returns what torc must plan for.

    Unless it `refuses`, a job that can have no node only brings a warning.
    """
    scheduling.require_scheduler(site)
    workflow, ledger = store.workflows.get(workflow_id), read_ledger(store, workflow_id)
    if workflow.is_canceled and refuses:
        advice = f"`torc workflows reinit {workflow_id}` lifts that"
        raise Conflict(f"workflow {workflow_id} is canceled; {advice}")
    schedulers = [row.value for row in store.schedulers.all(workflow_id)]
    placer = Placer(site, pooled=pooled, has_schedulers=bool(schedulers), ledger=ledger)
    shapes = [queue.shape for queue in store.workflows.queues(workflow_id) if not queue.labels]
    shapes = [shape for shape in shapes if shape.placement not in placer.redone]
    if placer.has_work and placer.learn(profiles := store.jobs.profiles(workflow_id).values()):
        shapes += [placer.place(one).shape for one in profiles if placer.resolve(one)]
    placements = placer.placements | ledger.placements
    planner = Planner(Pools(site, workflow.settings, schedulers, placements))
    scope = preview.scope_for([one for _, one in Triggers(store, workflow_id).pending()], planner)
    check(planner, placer, shapes, scope if refuses else "none")
    scheduling.attach(store, settings, workflow_id, site)
    scheduling.resolve_tags(store, workflow_id, placer)
    return scope


def launch(
    store: Store, workflow_id: int, scope: Scope, *, supervised: bool = False
) -> list[Allocation]:
    """Fire the actions that are due, and ask for what the ready jobs need besides."""
    set_scope(store, workflow_id, scope)
    try:
        return _ask_for_nodes(store, workflow_id, scope)
    except SchedulerError as error:
        advice = (
            f"Once that is mended, `torc submit {workflow_id}` carries on. "
            "If the fault is in the spec, submit the spec anew."
        )
        raise SchedulerError(f"{error}\n{advice}") from None
    finally:
        # Only now, or the supervisor would plan for jobs that a due action is about to serve.
        if supervised:
            update_ledger(store, workflow_id, lambda old: replace(old, is_supervised=True))


def set_scope(store: Store, workflow_id: int, scope: Scope) -> Ledger:
    return update_ledger(store, workflow_id, lambda ledger: replace(ledger, scope=scope))


def _ask_for_nodes(store: Store, workflow_id: int, scope: Scope) -> list[Allocation]:
    scaler = Scaler(store, workflow_id)
    scaler.allocations.refresh(must_ask=True)
    before = scaler.allocations.ledger.submitted
    try:
        scheduling.fire_due(store, scaler, Triggers(store, workflow_id))
    except SchedulerError as error:
        if not any(allocation.id for allocation in scaler.allocations.ledger.live):
            raise
        log.warning("An action stays due for the rest of its allocations: %s", error)
    if not scaler.allocations.ledger.live:
        scope = "all"
    modest = scaler.allocations.ledger.modest
    while (step := scaler.step(scope)).submitted or step.ledger.modest != modest:
        modest = step.ledger.modest
    problems = [*step.problems, *(trouble.message for trouble in step.ledger.troubles.values())]
    if problems and not any(allocation.id for allocation in step.ledger.live):
        raise SchedulerError("; ".join(dict.fromkeys(problems)))
    for problem in step.problems:
        log.warning("%s", problem)
    return [one for one in step.ledger.allocations if one.number > before and one.id]


def check(planner: Planner, placer: Placer, shapes: Sequence[Shape], scope: Scope) -> None:
    """Refuse jobs that could never have a node, and warn of whatever may surprise."""
    for doubt in (*placer.warnings, *preview.check(planner, shapes, scope)):
        log.warning("%s", doubt)
