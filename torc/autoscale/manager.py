"""Fires a workflow's due `schedule_nodes` actions, and then takes the scaler's step."""

import logging

from torc.autoscale.allocations.ledger import Scope
from torc.autoscale.allocations.tracker import Listings
from torc.autoscale.scaler import Scaler, Step
from torc.autoscale.scheduling import fire_due
from torc.autoscale.triggers import Triggers
from torc.schedulers.errors import SchedulerError
from torc.store import Store

log = logging.getLogger(__name__)


class AllocationManager:
    """Does for a workflow's allocations what a watcher or the supervisor does in each round."""

    def __init__(self, store: Store, workflow_id: int, listings: Listings | None = None) -> None:
        self._store = store
        self.scaler = Scaler(store, workflow_id, listings)
        self._triggers = Triggers(store, workflow_id)
        self._said: set[str] = set()

    def step(self, scope: Scope) -> Step:
        """Take one round, and warn of each problem when it first appears."""
        is_firing = self._fire()
        step = self.scaler.step("none" if is_firing else scope)
        if is_firing:
            pauses = step.ledger.pauses
            step = step._replace(problems=pauses, is_unfinished=not pauses)
        problems = {*step.problems, *step.ledger.failed_start_messages, *step.ledger.unreachable}
        for problem in problems - self._said:
            log.warning("Workflow %d: %s", step.workflow.id, problem)
        self._said = problems
        return step

    def _fire(self) -> bool:
        """Fire due actions, and say whether one is still to bring nodes that the scaler awaits."""
        actions = self._triggers.actions.values()
        if not any(action.action_type == "schedule_nodes" for action in actions):
            return False
        ledger, view = self.scaler.allocations.refresh(may_ask=False), self._triggers.look()
        if ledger.site is None:
            return False
        for _, action in view.due:
            failure = ledger.failures.get(action.scheduler or "")
            if failure and (failure.is_paused or failure.retry_at > view.workflow.read_at):
                return True
        try:
            fire_due(self._store, self.scaler, self._triggers)
        except SchedulerError as error:
            log.warning("An action cannot submit its allocation, and stays due: %s", error)
            return True
        return any(action.action_type == "schedule_nodes" for _, action in view.elsewhere)
