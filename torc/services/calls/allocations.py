"""Gets an executor allocations while its calls queue up, and lets them go."""

import logging
import time

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import update_ledger
from torc.autoscale.allocations.tracker import make_output_dir
from torc.autoscale.manager import AllocationManager
from torc.autoscale.scaler import cancel_allocations
from torc.autoscale.scheduling import require_scheduler
from torc.model.errors import InvalidInput
from torc.schedulers.errors import SchedulerError
from torc.schedulers.registry import installed
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.calls.workflow import DAEMONS, LOCAL, Provision, has_own_runner
from torc.services.clusters import submission
from torc.services.clusters.sites import choose_site
from torc.settings import Settings
from torc.store import Store

log = logging.getLogger(__name__)

_LEAVING_SECONDS = 5


def site_for_calls(
    caller: Caller,
    settings: Settings,
    provision: Provision,
    partition: str | None,
    walltime: str | None,
    idle_seconds: int,
) -> Site:
    """Choose the site of a new executor, or raise if this machine cannot submit to it."""
    if provision.runner.lower() not in (schedulers := installed()):
        known = ", ".join([LOCAL, DAEMONS, *schedulers])
        raise InvalidInput(f"the runner must be one of {known}, not {provision.runner!r}")
    site = choose_site(
        caller,
        settings,
        scheduler=provision.runner,
        partition=partition,
        walltime=walltime,
        max_parallel_jobs=provision.max_workers,
    )
    require_scheduler(site)
    make_output_dir(site)
    pool = replace(site.runner.pool, idle_timeout=idle_seconds)
    return replace(site, runner=replace(site.runner, pool=pool))


class CallAllocations:
    """Scales the allocations of one workflow. Runners leave by themselves when they are idle."""

    def __init__(
        self, store: Store, settings: Settings, workflow_id: int, site: Site | None
    ) -> None:
        """Without a `site`, the workflow stays with the one that it has."""
        if site:
            submission.adopt(store, settings, workflow_id, site, refuses=False)
        # So its runners ask for their successors when the client has gone.
        submission.set_scope(store, workflow_id, "all")
        self._store, self._id = store, workflow_id
        self._manager = AllocationManager(store, workflow_id)

    def tend(self) -> str | None:
        """Take one step. Returns why the calls that wait will never get an allocation, if so."""
        step = self._manager.step("all")
        workflow, live = step.workflow, step.ledger.live
        idle_seconds = workflow.read_at - (workflow.finished_at or workflow.read_at)
        pending = [each.number for each in live if each.state == "pending"]
        if pending and 0 < workflow.settings.compute_node_wait_for_new_jobs_seconds < idle_seconds:
            self._manager.scaler.allocations.cancel(pending)
        if not step.problems or live or step.is_unfinished or has_own_runner(self._store, self._id):
            return None
        # Those calls fail, and later ones get another try.
        update_ledger(self._store, self._id, lambda ledger: replace(ledger, failures={}))
        return "; ".join(step.problems)

    def detach(self) -> None:
        """Leave the allocations as they are."""

    def close(self) -> None:
        """Have the runners leave, and cancel every allocation."""
        for runner in self._store.runners.active(self._id):
            if runner.offer.workflow_id and runner.offer.allocation:
                self._store.runners.drain(runner.id)
        deadline = time.monotonic() + _LEAVING_SECONDS
        while time.monotonic() < deadline and any(
            runner.offer.workflow_id and runner.offer.allocation
            for runner in self._store.runners.active(self._id)
        ):
            time.sleep(0.05)
        try:
            cancel_allocations(self._store, self._id)
        except SchedulerError as error:
            log.warning("Cannot cancel the allocations of workflow %d: %s", self._id, error)
