"""Looks after a workflow until it is over, or nothing more can be done for it."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from torc.autoscale.allocations.ledger import Scope
from torc.autoscale.allocations.tracker import Listings
from torc.autoscale.scaler import Scaler, Step
from torc.autoscale.scheduling import fire_due
from torc.autoscale.triggers import Triggers
from torc.model.errors import BrokerUnavailable
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.schedulers.shell import SchedulerError
from torc.services.clusters import recovery
from torc.services.clusters.recovery import Policy
from torc.store import Store
from torc.store.layout.state_codes import StateCode

BREATH_SECONDS = 0.2
GLANCE_SECONDS = 0.02
LOOK_SECONDS = 1.0
STALL_SECONDS = 2.0
"""A runner that leaves asks for its successor a moment later."""
FAREWELL_SECONDS = 30.0

log = logging.getLogger(__name__)


class WatchOptions(NamedTuple):
    persistent: bool = False
    auto_schedule: bool = False
    gives_up: bool = False
    """Whether even a persistent watch ends when ready jobs can have no allocation."""
    recovery: Policy | None = None
    max_recoveries: int | None = None


class Ending(NamedTuple):
    workflow: Workflow
    obstacle: str = ""
    """Why the watch ended before the workflow did."""


class Keeper:
    """One round of what a workflow's allocations need: due actions, then the scaler's step."""

    def __init__(self, store: Store, workflow_id: int, listings: Listings | None = None) -> None:
        self._store = store
        self.scaler = Scaler(store, workflow_id, listings)
        self._triggers = Triggers(store, workflow_id)
        self._said: set[str] = set()

    def tend(self, scope: Scope) -> Step:
        is_firing = self._fire()
        step = self.scaler.step("none" if is_firing else scope)
        if is_firing:
            pauses = step.ledger.pauses
            step = step._replace(problems=pauses, is_unfinished=not pauses)
        worries = {*step.problems, *step.ledger.setbacks}
        for worry in worries - self._said:
            log.warning("Workflow %d: %s", step.workflow.id, worry)
        self._said = worries
        return step

    def _fire(self) -> bool:
        """Whether an action is still to bring nodes, which the scaler must not ask for as well."""
        actions = self._triggers.actions.values()
        if not any(action.action_type == "schedule_nodes" for action in actions):
            return False
        ledger, view = self.scaler.allocations.refresh(may_ask=False), self._triggers.look()
        if ledger.site is None:
            return False
        for _, action in view.due:
            trouble = ledger.troubles.get(action.scheduler or "")
            if trouble and (trouble.is_paused or trouble.retry_at > view.workflow.read_at):
                return True
        try:
            fire_due(self._store, self.scaler, self._triggers)
        except SchedulerError as error:
            log.warning("An action cannot submit its allocation, and stays due: %s", error)
            return True
        return any(action.action_type == "schedule_nodes" for _, action in view.elsewhere)


def watch(
    store: Store, workflow_id: int, options: WatchOptions, report: Callable[[Step], None]
) -> Ending:
    keeper, recoveries = Keeper(store, workflow_id), 0
    while True:
        ending = _until_it_rests(store, keeper, options, report)
        if ending.workflow.has_succeeded or ending.workflow.is_canceled or not options.recovery:
            return ending
        if recoveries == options.max_recoveries:
            return ending._replace(obstacle=f"its {recoveries} recoveries are used up")
        remedies = recovery.remedies_for(store, workflow_id, options.recovery)
        for remedy in remedies:
            log.info("Job %s (%s): %s", remedy.job.name, remedy.cause, remedy.change)
        if not recovery.recover(store, workflow_id, remedies, options.recovery):
            return ending
        keeper, recoveries = Keeper(store, workflow_id), recoveries + 1
        options = options._replace(auto_schedule=bool(keeper.scaler.allocations.ledger.site))


def _until_it_rests(
    store: Store, keeper: Keeper, options: WatchOptions, report: Callable[[Step], None]
) -> Ending:
    workflow_id = keeper.scaler.workflow_id
    ends_at: float | None = 0
    while True:
        began = time.thread_time()
        try:
            cursor = store.events.cursor(workflow_id)
            store.maintain(BREATH_SECONDS)
            step = keeper.tend("all" if options.auto_schedule else "none")
            report(step)
            obstacle = _obstacle(store, keeper, step, options)
            if obstacle is None:
                ends_at = None
            else:
                is_leaving = not obstacle and _has_crew(keeper)
                timeout = FAREWELL_SECONDS if is_leaving else STALL_SECONDS if obstacle else 0
                ends_at = time.monotonic() + timeout if ends_at is None else ends_at
                if time.monotonic() >= ends_at or not timeout:
                    return Ending(step.workflow, obstacle)
            time.sleep(_rest(step.workflow, time.thread_time() - began))
            if obstacle is None:
                store.events.read(workflow_id, cursor, LOOK_SECONDS)
        except BrokerUnavailable as error:
            log.warning("Waiting for the broker: %s", error)
            time.sleep(LOOK_SECONDS)


def _rest(workflow: Workflow, cost: float) -> float:
    """However fast jobs end, a costly step is followed by a longer rest. The last is short."""
    is_ending = workflow.unfinished_jobs == workflow.counts[JobStatus.RUNNING]
    return min(max(GLANCE_SECONDS if is_ending else BREATH_SECONDS, 10 * cost), LOOK_SECONDS)


def _has_crew(keeper: Keeper) -> bool:
    return any(one.is_active for crew in keeper.scaler.allocations.crews.values() for one in crew)


def _obstacle(store: Store, keeper: Keeper, step: Step, options: WatchOptions) -> str | None:
    """Why the watch should end: nothing if the workflow is over, and None if it should go on."""
    workflow, counts = step.workflow, step.workflow.counts
    if workflow.is_complete:
        return ""
    if workflow.is_changing:
        return None
    is_idle = not (counts[JobStatus.READY] or counts[JobStatus.RUNNING])
    if is_idle and counts[JobStatus.PENDING_FAILED] and not _awaits_retry(store, workflow):
        return "all that is left waits for jobs that are pending_failed"
    if step.ledger.live or step.is_unfinished or _has_crew(keeper):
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
