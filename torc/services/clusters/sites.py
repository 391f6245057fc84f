"""Chooses the scheduler, settings and folders with which a workflow reaches its cluster."""

import os

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import read_ledger
from torc.autoscale.scheduling import site_for
from torc.model.errors import InvalidInput
from torc.model.units import parse_walltime
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.workflows.lifecycle import get_workflow
from torc.settings import Settings
from torc.store import Store


def stored_site(store: Store, workflow_id: int) -> Site | None:
    """Return the site that a workflow was last submitted to, if any."""
    return read_ledger(store, get_workflow(store, workflow_id).id).site


def choose_site(
    caller: Caller,
    settings: Settings,
    stored: Site | None = None,
    *,
    scheduler: str | None = None,
    output_dir: str | os.PathLike[str] | None = None,
    partition: str | None = None,
    walltime: str | None = None,
    max_parallel_jobs: int | None = None,
    query_interval: float | None = None,
    pin: bool = False,
) -> Site:
    """Lay the settings, and the choices that are given, over a workflow's `stored` site."""
    if max_parallel_jobs is not None and max_parallel_jobs < 1:
        raise InvalidInput("max_parallel_jobs must be at least 1")
    site = site_for(
        settings,
        caller.folder,
        stored,
        kind=scheduler.lower() if scheduler else None,
        output_dir=os.fspath(output_dir) if output_dir else None,
        walltime_seconds=parse_walltime(walltime) if walltime else None,
        partition=partition,
        max_parallel_jobs=max_parallel_jobs,
        pin=pin or None,
    )
    if query_interval:
        return replace(site, runner=replace(site.runner, query_interval=query_interval))
    return site
