"""Hands a workflow to a cluster, and fires its `schedule_nodes` actions."""

import ipaddress
import logging
import os
import secrets
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Allocation, Ledger, read_ledger, update_ledger
from torc.autoscale.planning.descriptions import describe_request
from torc.autoscale.planning.tags import Placer
from torc.autoscale.scaler import Scaler
from torc.autoscale.triggers import Triggers
from torc.model.errors import Conflict, InvalidInput, NotFound, suggestion
from torc.model.graph import JobProfile
from torc.model.workflow import Action, SlurmScheduler
from torc.schedulers import ssh
from torc.schedulers.registry import DEFAULT, backend_class, backend_for
from torc.schedulers.request import Site
from torc.server import ensure_listener
from torc.settings import Settings
from torc.settings.cluster import HpcSettings, RunnerSettings
from torc.store import Edit, Store
from torc.store.connection.addresses import parse_url

log = logging.getLogger(__name__)


def can_schedule(settings: Settings) -> bool:
    """Say whether this machine can fire `schedule_nodes` actions."""
    return backend_for(Site(DEFAULT, settings.runner, settings.hpc)).is_installed


def site_for(settings: Settings, folder: str, stored: Site | None = None, **choices: Any) -> Site:
    """Return the site of these settings, or the `stored` one if they say nothing about clusters.

    `choices` are fields of Site, of which those that are None are left as they are.
    Relative paths start at `folder`.
    """
    runner, hpc = settings.runner, settings.hpc
    if stored and (runner, hpc) == (RunnerSettings(), HpcSettings()):
        runner, hpc = stored.runner, stored.hpc
    kind = DEFAULT if runner.type in ("local", ssh.NAME) else runner.type
    site = stored or Site(kind, runner, hpc, workdir=folder, output_dir=str(settings.output_dir))
    # -P: a folder named torc in the working directory must not be taken for the package.
    program = (runner.torc_cmd,) if runner.torc_cmd else (sys.executable, "-P", "-m", "torc")
    config_file = settings.config_file or site.config_file
    site = replace(site, runner=runner, hpc=hpc, torc=program, config_file=config_file)
    site = replace(site, **{name: value for name, value in choices.items() if value is not None})
    backend_class(site.kind)
    site = replace(site, pin=site.pin or settings.run.pin)
    return replace(site, output_dir=os.path.normpath(os.path.join(folder, site.output_dir)))


def require_scheduler(site: Site) -> None:
    """Raise unless this machine can submit to a site."""
    backend = backend_for(site)
    if not backend.is_installed:
        raise InvalidInput(
            f"{next(iter(backend.programs.values()))} is not on PATH. Run this where {site.kind} "
            "is, choose another scheduler with --runner, or run the jobs here with `torc run`"
        )


def attach(store: Store, settings: Settings, workflow_id: int, site: Site) -> None:
    """Make a workflow ready for allocations, and lift any pause."""
    before = read_ledger(store, workflow_id)
    if before.site and before.site.kind != site.kind and (before.live or before.placements):
        raise Conflict(
            f"workflow {workflow_id} was submitted to {before.site.kind}, and stays there"
        )
    _open_broker(store, settings)
    update_ledger(
        store, workflow_id, lambda ledger: replace(ledger, site=site, failures={}, ceilings={})
    )


def resolve_tags(store: Store, workflow_id: int, placer: Placer) -> None:
    """Store the placements of a workflow's jobs, unless that has been done."""
    if not placer.has_work:
        return
    if _store_placements(store, workflow_id, placer, store.jobs.profiles(workflow_id).values()):
        store.jobs.edit(workflow_id, None, Edit(profile=placer.place))
    update_ledger(store, workflow_id, lambda ledger: replace(ledger, is_resolved=True))


def place_added_jobs(
    store: Store, workflow_id: int, profiles: Iterable[JobProfile]
) -> Callable[[JobProfile], JobProfile]:
    """Return what to make of tagged profiles that a workflow gains after its tags were resolved."""
    ledger = read_ledger(store, workflow_id)
    if not (ledger.site and ledger.is_resolved):
        return lambda profile: profile
    placer = Placer(ledger.site)
    _store_placements(store, workflow_id, placer, profiles)
    return lambda profile: placer.place(profile) if profile.tag else profile


def _store_placements(
    store: Store, workflow_id: int, placer: Placer, profiles: Iterable[JobProfile]
) -> bool:
    """Store the placements of these profiles, and say whether `placer` changes any."""
    changes = placer.learn(profiles)
    update_ledger(
        store, workflow_id, lambda old: replace(old, placements=placer.placements | old.placements)
    )
    return changes


def schedule_action(
    store: Store, settings: Settings, workflow_id: int, index: int, action: Action, output_dir: Path
) -> None:
    """Fire an action from a runner."""
    if read_ledger(store, workflow_id).site is None:
        site = site_for(
            settings, os.getcwd(), kind=action.scheduler_type, output_dir=str(output_dir)
        )
        attach(store, settings, workflow_id, site)
    _fire(store, Scaler(store, workflow_id), index, action)


def fire_due(store: Store, scaler: Scaler, triggers: Triggers) -> None:
    """Fire the `schedule_nodes` actions that are due. One that fails stays due, and raises."""
    for index, action in triggers.due("schedule_nodes"):
        with triggers.firing(index) as won:
            if won:
                _fire(store, scaler, index, action)


def spend_actions(store: Store, workflow_id: int) -> None:
    """Keep `schedule_nodes` actions from firing, when something else provides the nodes."""
    triggers = Triggers(store, workflow_id)
    for index, action in triggers.pending():
        if action.action_type == "schedule_nodes":
            triggers.spend(index)


def schedule_nodes(
    store: Store, scaler: Scaler, action: Action, origin: str, prefix: str = ""
) -> list[Allocation]:
    """Submit those of an action's allocations that `origin` does not have yet."""
    workflow = store.workflows.get(scaler.workflow_id)
    scaler.allocations.refresh(may_ask=False)
    planner = scaler.planner(workflow)
    scheduler = find_scheduler(planner.pools.schedulers, action.scheduler)
    if prefix and scheduler.serialize_allocations:
        raise InvalidInput("serialized allocations share one name, so they take no job prefix")
    request = planner.as_written(scheduler, scaler.demand(), action.start_one_worker_per_node)
    request = replace(request, max_parallel_jobs=action.max_parallel_jobs)

    def is_wanted(ledger: Ledger) -> bool:
        own = (one for one in ledger.allocations if one.origin == origin)
        return sum(bool(one.id) or one.is_live for one in own) < action.num_allocations

    submitted: list[Allocation] = []
    while len(submitted) < action.num_allocations and (
        allocation := scaler.allocations.submit(request, is_wanted, origin=origin, prefix=prefix)
    ):
        log.info("Submitted allocation %s: %s", allocation.id, describe_request(request))
        submitted.append(allocation)
    return submitted


def find_scheduler(schedulers: Iterable[SlurmScheduler], name: str | None) -> SlurmScheduler:
    """Return the spec's scheduler with this name."""
    by_name = {scheduler.name: scheduler for scheduler in schedulers}
    if name not in by_name:
        raise NotFound(
            f"the workflow has no scheduler named {name!r}{suggestion(name or '', by_name)}"
        )
    return by_name[name]


def _fire(store: Store, scaler: Scaler, index: int, action: Action) -> None:
    site = scaler.allocations.refresh(may_ask=False).site
    if site is None or site.kind != action.scheduler_type:
        log.warning("Action %d is skipped: it is for %s", index + 1, action.scheduler_type)
        return
    workflow = store.workflows.get(scaler.workflow_id)
    if workflow.is_complete and not workflow.settings.compute_node_ignore_workflow_completion:
        return
    origin = f"action {index + 1} of run {workflow.run_id}"
    if action.persistent:
        origin += f" ({secrets.token_hex(4)})"
    schedule_nodes(store, scaler, action, origin)


def _open_broker(store: Store, settings: Settings) -> None:
    url = store.endpoint.display
    if url.startswith("embedded:"):
        ensure_listener(settings)
        return
    if all(_is_loopback(host) for host, _ in parse_url(url)[0].nodes):
        log.warning(
            "Compute nodes probably cannot reach %s, which is local to this host; "
            "give --url an address that they can, or leave it out",
            url,
        )


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.lower().rstrip(".").endswith("localhost")
    return address.is_loopback or address.is_unspecified
