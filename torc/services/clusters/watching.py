"""Follows a workflow on a cluster until it is over, or nothing more can be done for it."""

import logging
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale import scheduling
from torc.autoscale.allocations.ledger import read_ledger, update_ledger
from torc.autoscale.manager import AllocationManager
from torc.autoscale.scaler import Step, cancel_allocations
from torc.model.errors import BrokerUnavailable
from torc.model.graph import JobGraph
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.schedulers.request import Site
from torc.services.caller import Caller
from torc.services.clusters import recovery, submission
from torc.services.clusters.recovery import Policy
from torc.services.workflows.files import serving_files
from torc.services.workflows.notifying import sending_notices
from torc.settings import Settings
from torc.store import Store
from torc.store.layout.state_codes import StateCode
from torc.util.text import counted

_PAUSE_SECONDS = 0.2
_LAST_PAUSE_SECONDS = 0.02
_LONGEST_PAUSE_SECONDS = 1.0
_STALL_SECONDS = 2.0
"""A runner that leaves asks for its successor a moment later."""
_RUNNER_EXIT_SECONDS = 30.0
_STOPPED = "the watch was stopped"

log = logging.getLogger(__name__)


class WatchOptions(NamedTuple):
    """What a watch does besides following, and when it ends."""

    persistent: bool = False
    auto_schedule: bool = False
    gives_up: bool = False
    """Whether even a persistent watch ends when ready jobs can have no allocation."""
    recovery: Policy | None = None
    max_recoveries: int | None = None
    stop: threading.Event | None = None
    """Ends the watch when it is set. The allocations go on."""


class WatchResult(NamedTuple):
    """A workflow as a watch left it."""

    workflow: Workflow
    obstacle: str = ""
    """Why the watch ended before the workflow did."""


Reporter = Callable[[Step], None]


def watch(
    store: Store,
    caller: Caller,
    settings: Settings,
    workflow_id: int,
    site: Site,
    options: WatchOptions,
    report: Reporter = lambda step: None,
) -> WatchResult:
    """Follow a workflow and manage its allocations. `report` is called after each round."""
    if options.auto_schedule:
        submission.adopt(store, settings, workflow_id, site, refuses=False)
    elif read_ledger(store, workflow_id).site:
        scheduling.require_scheduler(site)
        update_ledger(store, workflow_id, lambda ledger: replace(ledger, site=site, failures={}))
    with serving_files(store, workflow_id), sending_notices(store, settings, workflow_id):
        return _follow(store, caller, workflow_id, options, report)


def run_on_cluster(
    store: Store,
    caller: Caller,
    settings: Settings,
    source: int | JobGraph,
    site: Site,
    report: Reporter = lambda step: None,
    *,
    share: bool = False,
) -> WatchResult:
    """Run a stored or a new workflow to its end. An interrupt cancels its allocations."""
    workflow_id, _ = submission.hand_over(
        store, caller, settings, source, site, share=share, pooled=True
    )
    submission.set_scope(store, workflow_id, "none")
    options = WatchOptions(persistent=True, auto_schedule=True, gives_up=True)
    try:
        with serving_files(store, workflow_id), sending_notices(store, settings, workflow_id):
            return _follow(store, caller, workflow_id, options, report)
    except KeyboardInterrupt:
        count = counted(cancel_allocations(store, workflow_id), "allocation")
        log.info(
            "Canceled %s; `torc run %d --runner %s` carries on.", count, workflow_id, site.kind
        )
        raise


def _follow(
    store: Store, caller: Caller, workflow_id: int, options: WatchOptions, report: Reporter
) -> WatchResult:
    manager, recoveries = AllocationManager(store, workflow_id), 0
    while True:
        result = _until_nothing_runs(store, manager, options, report)
        if result.workflow.has_succeeded or result.workflow.is_canceled or not options.recovery:
            return result
        if result.obstacle == _STOPPED:
            return result
        if recoveries == options.max_recoveries:
            return result._replace(obstacle=f"its {recoveries} recoveries are used up")
        remedies = recovery.remedies_for(store, workflow_id, options.recovery)
        for remedy in remedies:
            log.info("Job %s (%s): %s", remedy.job.name, remedy.cause, remedy.change)
        if not recovery.apply_remedies(store, caller, workflow_id, remedies, options.recovery):
            return result
        manager, recoveries = AllocationManager(store, workflow_id), recoveries + 1
        options = options._replace(auto_schedule=bool(manager.scaler.allocations.ledger.site))


def _until_nothing_runs(
    store: Store, manager: AllocationManager, options: WatchOptions, report: Reporter
) -> WatchResult:
    workflow_id = manager.scaler.workflow_id
    ends_at: float | None = 0
    while True:
        if options.stop and options.stop.is_set():
            return WatchResult(store.workflows.get(workflow_id), _STOPPED)
        began = time.thread_time()
        try:
            cursor = store.events.cursor(workflow_id)
            store.maintain(_PAUSE_SECONDS)
            step = manager.step("all" if options.auto_schedule else "none")
            report(step)
            obstacle = _obstacle(store, manager, step, options)
            if obstacle is None:
                ends_at = None
            else:
                is_leaving = not obstacle and _has_runner(manager)
                timeout = _RUNNER_EXIT_SECONDS if is_leaving else _STALL_SECONDS if obstacle else 0
                ends_at = time.monotonic() + timeout if ends_at is None else ends_at
                if time.monotonic() >= ends_at or not timeout:
                    return WatchResult(step.workflow, obstacle)
            time.sleep(_pause(step.workflow, time.thread_time() - began))
            if obstacle is None:
                store.events.read(workflow_id, cursor, _LONGEST_PAUSE_SECONDS)
        except BrokerUnavailable as error:
            log.warning("Waiting for the broker: %s", error)
            time.sleep(_LONGEST_PAUSE_SECONDS)


def _pause(workflow: Workflow, cost: float) -> float:
    """Return the time to sleep: longer after a costly step, and short near the end."""
    is_ending = workflow.unfinished_jobs == workflow.counts[JobStatus.RUNNING]
    return min(
        max(_LAST_PAUSE_SECONDS if is_ending else _PAUSE_SECONDS, 10 * cost), _LONGEST_PAUSE_SECONDS
    )


def _has_runner(manager: AllocationManager) -> bool:
    return any(one.is_active for own in manager.scaler.allocations.runners.values() for one in own)


def _obstacle(
    store: Store, manager: AllocationManager, step: Step, options: WatchOptions
) -> str | None:
    """Say why the watch should end: "" if the workflow is over, and None if it should go on."""
    workflow, counts = step.workflow, step.workflow.counts
    if workflow.is_complete:
        return ""
    if workflow.is_changing:
        return None
    is_idle = not (counts[JobStatus.READY] or counts[JobStatus.RUNNING])
    if is_idle and counts[JobStatus.PENDING_FAILED] and not _awaits_retry(store, workflow):
        return "all that is left waits for jobs that are pending_failed"
    if step.ledger.live or step.is_unfinished or _has_runner(manager):
        return None
    if step.problems and (options.gives_up or not options.persistent):
        return "; ".join(step.problems)
    if options.persistent:
        return None
    if not workflow.is_started:
        return f"it has not been started; run `torc submit {workflow.id}`"
    if any(queue.ready and not queue.labels for queue in store.workflows.queues(workflow.id)):
        is_served = any(not one.offer.labels for one in store.runners.active(workflow.id))
        if options.auto_schedule or is_served:
            return None
        return "jobs are ready, but it has no allocation; add --auto-schedule to ask for one"
    if options.auto_schedule and _awaits_retry(store, workflow):
        return None
    return "it has no allocation, and no job is ready for one; add --persistent to wait for others"


def _awaits_retry(store: Store, workflow: Workflow) -> bool:
    return StateCode.DELAYED in store.jobs.states(workflow.id).codes
