"""Submits a workflow: checks that it can run, resolves its tags, starts it, asks for nodes."""

import logging
import time
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import Allocation, Ledger, Scope, read_ledger, update_ledger
from torc.autoscale.allocations.tracker import Allocations, make_output_dir
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools
from torc.autoscale.planning.tags import Placer
from torc.autoscale.scaler import Scaler
from torc.autoscale.triggers import Triggers
from torc.model.errors import Conflict
from torc.model.graph import JobGraph
from torc.schedulers.errors import SchedulerError
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.clusters.checks import check, place_graph, scope_for
from torc.services.reruns.resets import start
from torc.services.workflows.context import restarting
from torc.services.workflows.creation import create_workflow
from torc.services.workflows.lifecycle import get_workflow
from torc.settings import Settings
from torc.store import Store
from torc.store.workflows.creation import Progress

_MOST_PAUSES = 30
"""How many seconds a submission waits, in all, to learn which limits it is over."""

log = logging.getLogger(__name__)


class Submitted(NamedTuple):
    """What a submission asked for."""

    workflow_id: int
    allocations: list[Allocation]
    """The new ones."""
    live: int
    """How many the workflow has now."""
    waits_for_limit: bool
    """Whether some ready jobs need a counted limit, which may be why none was asked for."""


def submit(
    store: Store,
    caller: Caller,
    settings: Settings,
    source: int | JobGraph,
    site: Site,
    *,
    auto_schedule: bool = False,
    share: bool = False,
    force: bool = False,
    progress: Progress | None = None,
) -> Submitted:
    """Start a stored or a new workflow on a cluster, and ask for its first allocations.

    `auto_schedule` has the supervisor ask for later ones. `force` starts despite missing inputs.
    `share` lets daemons without labels take its jobs too.
    """
    workflow_id, scope = hand_over(
        store, caller, settings, source, site, share=share, force=force, progress=progress
    )
    return launch(store, workflow_id, scope, supervised=auto_schedule)


def hand_over(
    store: Store,
    caller: Caller,
    settings: Settings,
    source: int | JobGraph,
    site: Site,
    *,
    share: bool | None = None,
    pooled: bool = False,
    force: bool = False,
    refuses: bool = True,
    progress: Progress | None = None,
) -> tuple[int, Scope]:
    """Do all of `submit` but ask for allocations. Returns the id, and what torc must plan for.

    Nothing is stored of a new workflow that could not run. Without `share`, daemons are kept out
    only of a workflow that is started here.
    """
    if isinstance(source, JobGraph):
        scheduling.require_scheduler(site)
        planner, placer = place_graph(source, site, pooled=pooled)
        make_output_dir(site)
        workflow_id = create_workflow(
            store,
            caller,
            source,
            hold=True,
            share=False,
            require_inputs=not force,
            progress=progress,
        )
        log.info("Created workflow %d", workflow_id)
        scheduling.attach(store, settings, workflow_id, site)
        scheduling.resolve_tags(store, workflow_id, placer)
        scope = scope_for(source.actions, planner)
    else:
        workflow_id = source
        scope = adopt(store, settings, workflow_id, site, pooled=pooled, refuses=refuses)
    if share is None:
        workflow = store.workflows.get(workflow_id)
        share = workflow.is_shared and workflow.is_started
    with restarting(store, caller, workflow_id, share=share):
        start(store, caller, workflow_id, force=force)
    return workflow_id, scope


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
    workflow, ledger = get_workflow(store, workflow_id), read_ledger(store, workflow_id)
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
    scope = scope_for([one for _, one in Triggers(store, workflow_id).pending()], planner)
    check(planner, placer, shapes, scope if refuses else "none")
    scheduling.attach(store, settings, workflow_id, site)
    scheduling.resolve_tags(store, workflow_id, placer)
    return scope


def launch(store: Store, workflow_id: int, scope: Scope, *, supervised: bool = False) -> Submitted:
    """Fire the actions that are due, and ask for what the ready jobs need besides."""
    set_scope(store, workflow_id, scope)
    try:
        return outcome(store, workflow_id, _ask_for_nodes(store, workflow_id, scope))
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


def set_scope(store: Store, workflow_id: int, scope: Scope) -> None:
    """Record which jobs the workflow's own runners ask for allocations for."""
    update_ledger(store, workflow_id, lambda ledger: replace(ledger, scope=scope))


def outcome(store: Store, workflow_id: int, allocations: list[Allocation]) -> Submitted:
    """Describe a submission that has brought these allocations."""
    queues = store.workflows.queues(workflow_id)
    is_limited = any(each.ready and each.shape.limits and not each.labels for each in queues)
    live = read_ledger(store, workflow_id).live
    return Submitted(workflow_id, allocations, len(live), is_limited)


def current_ledger(store: Store, workflow_id: int) -> Ledger:
    """Return a workflow's allocations, after asking the scheduler if that is due."""
    return Allocations(store, get_workflow(store, workflow_id).id).refresh()


def _ask_for_nodes(store: Store, workflow_id: int, scope: Scope) -> list[Allocation]:
    scaler = Scaler(store, workflow_id)
    scaler.allocations.refresh(must_ask=True)
    pauses = 0
    before = looked_at = scaler.allocations.ledger.submitted
    try:
        scheduling.fire_due(store, scaler, Triggers(store, workflow_id))
    except SchedulerError as error:
        if not any(allocation.id for allocation in scaler.allocations.ledger.live):
            raise
        log.warning("An action stays due for the rest of its allocations: %s", error)
    if not scaler.allocations.ledger.live:
        scope = "all"
    while True:
        ledger = scaler.allocations.ledger
        # Some limits show only as the reason for which a queued allocation waits.
        must_ask = ledger.submitted > looked_at or _is_over_a_limit(ledger)
        looked_at = scaler.allocations.refresh(must_ask=must_ask).submitted
        step = scaler.step(scope)
        if step.submitted or step.ledger.ceilings != ledger.ceilings:
            continue
        if not _is_over_a_limit(step.ledger) or (pauses := pauses + 1) > _MOST_PAUSES:
            break
        time.sleep(1)
    problems = step.problems or [failure.message for failure in step.ledger.failures.values()]
    if problems and not any(allocation.id for allocation in step.ledger.live):
        raise SchedulerError("; ".join(dict.fromkeys(problems)))
    for problem in step.problems:
        log.warning("%s", problem)
    return [
        one for one in step.ledger.allocations if one.number > before and one.id and not one.excess
    ]


def _is_over_a_limit(ledger: Ledger) -> bool:
    return any(allocation.can_never_start for allocation in ledger.live)
