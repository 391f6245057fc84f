"""Fires one workflow's actions on a runner, on a thread of its own.

Jobs wait for the commands that should come before them. The thread makes numbered passes over the
actions, and a job that has to wait gets the number of the first pass that will have seen its cause.
"""

import logging
import threading
import time
from dataclasses import dataclass

from torc.autoscale.triggers import Numbered
from torc.model.attempts import Claim
from torc.model.errors import BrokerError, NotFound, TorcError
from torc.model.workflow import Action
from torc.runner.actions.commands import Interrupted, outcome_variables, run_commands
from torc.runner.background_task import BackgroundTask
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.local_state import LocalState
from torc.runner.options import RunnerOptions
from torc.runner.wakeup import Wakeup
from torc.store import Session, Store

log = logging.getLogger(__name__)

_BEFORE_JOBS = ("on_workflow_start", "on_worker_start", "on_jobs_ready")
_SHORTEST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 3
_CANCEL_CHECK_SECONDS = 1
_RETRY_SECONDS = 30


@dataclass
class _Precedence:
    """Says which jobs wait for a job trigger's commands: its own, or those that follow them."""

    is_before_its_jobs: bool
    jobs: frozenset[int]
    pass_needed: int = 0
    """The first pass that will have seen the last of its jobs that ended here."""

    def delays(self, claim: Claim, cleared: int) -> bool:
        """Tell whether a claimed job must wait for the commands."""
        if self.is_before_its_jobs:
            return claim.index in self.jobs
        return cleared < self.pass_needed and claim.index not in self.jobs


class ActionRunner:
    """Watches one workflow's triggers for a runner, and fires the actions that become due."""

    def __init__(
        self,
        store: Store,
        session: Session,
        workflow: WorkflowRun,
        options: RunnerOptions,
        place: LocalState,
        wakeup: Wakeup,
    ) -> None:
        self.cleared_pass = 0
        """The last pass that left nothing for jobs to wait on."""
        self.finished = False
        self.has_torn_down = False
        """Whether it got as far as `on_worker_complete`."""
        self.poll_factor = 1
        """Stretches the pauses, so that all of a runner's workflows together poll as one would."""
        self._store = store
        self._workflow = workflow
        self._options = options
        self._place = place
        self._session = session
        self._wake = wakeup.wake
        self._begun, self._needed = 0, 1
        self._closing = self._hurried = False
        self._urgent = threading.Event()
        self._pause_seconds = _SHORTEST_PAUSE_SECONDS
        self._next_check = 0.0
        self._done_here: set[int] = set()
        self._retry_at: dict[int, float] = {}
        self._precedences = {
            index: _Precedence(action.trigger_type == "on_jobs_ready", frozenset(action.jobs))
            for index, action in workflow.triggers.actions.items()
            if action.jobs and action.action_type == "run_commands"
        }
        self._task = BackgroundTask(self._step, wakeup.crashed)
        self._task.start()

    def note_ended(self, claim: Claim) -> None:
        """Look at the actions again, now that the broker has this attempt's result."""
        for rule in self._precedences.values():
            if claim.index in rule.jobs:
                rule.pass_needed = self._begun + 1
        self._task.run_soon()

    def pass_before(self, claim: Claim) -> int:
        """Return the pass that must be cleared before this job may start."""
        if any(rule.delays(claim, self.cleared_pass) for rule in self._precedences.values()):
            self._demand_pass()
        return self._needed

    def close(self, *, hurry: bool) -> None:
        """Fire what is left, because the runner is leaving, and then set `finished`.

        In a hurry, that is only `on_worker_complete`, and a running command is killed.
        """
        self._closing, self._hurried = True, hurry
        self._demand_pass()

    def abandon(self) -> None:
        """Kill the command that is running, and fire nothing more."""
        self.finished = True
        self._urgent.set()
        self._task.end(wait_seconds=2)

    def _demand_pass(self) -> None:
        self._needed = self._begun + 1
        self._urgent.set()
        self._task.run_soon()

    def _step(self) -> float | None:
        self._urgent.clear()
        self._begun += 1
        number, closing = self._begun, self._closing
        try:
            pause = self._pass(number, closing)
        except Interrupted:
            log.warning("An action of workflow %d was cut short, and stays due", self._workflow.id)
            return 0
        except NotFound:
            pause = None
        if pause is None:
            self.finished = True
            self._task.end()
        self._wake()
        self._urgent.wait(_SHORTEST_PAUSE_SECONDS)  # However fast jobs end, passes stay rare.
        return pause

    def _pass(self, number: int, closing: bool) -> float | None:
        """Fire what is due. Returns the seconds until the next pass, or None after the last."""
        while True:
            view = self._workflow.triggers.look()
            self._keep_precedences(view.unspent + view.elsewhere)
            stored, own = view.workflow, self._workflow
            is_outdated = (stored.run_id, stored.origin) != (own.run_id, own.origin)
            if self._hurried or is_outdated:
                break
            awaited = any(action.trigger_type in _BEFORE_JOBS for _, action in view.elsewhere)
            if (awaited or view.workflow.is_changing) and not closing:
                self._pause_seconds = min(2 * self._pause_seconds, _LONGEST_PAUSE_SECONDS)
                return self._pause_seconds
            if not any(self._fire(index, action) for index, action in view.due):
                break
        self._pause_seconds = _SHORTEST_PAUSE_SECONDS
        is_daemon = self._options.workflow_id is None
        if is_outdated:
            return None
        if closing or (is_daemon and view.workflow.is_complete):
            self.cleared_pass, self.has_torn_down = 0, True
            for index, action in view.unspent:
                if action.trigger_type == "on_worker_complete":
                    self._fire(index, action)
            return None
        self.cleared_pass = number
        return 2 * self._options.poll_seconds * self.poll_factor

    def _keep_precedences(self, unfired: list[Numbered]) -> None:
        """Forget the precedences of all actions but these."""
        left = {index for index, _ in unfired} - self._done_here
        self._precedences = {
            index: rule for index, rule in self._precedences.items() if index in left
        }

    def _fire(self, index: int, action: Action) -> bool:
        """Run an action unless another runner does. Returns whether anything may have changed."""
        if index in self._done_here or time.monotonic() < self._retry_at.get(index, 0):
            return False
        if action.action_type == "schedule_nodes" and not self._can_schedule():
            self._done_here.add(index)
            return False
        try:
            with self._workflow.triggers.firing(index, self._session.id) as won:
                if won:
                    log.info("Running action %d (%s)", index + 1, action.trigger_type)
                    self._perform(index, action)
                    self._done_here.add(index)
        except (BrokerError, NotFound):
            raise
        except TorcError as error:
            log.warning("Action %d failed, and stays due: %s", index + 1, error)
            self._retry_at[index] = time.monotonic() + _RETRY_SECONDS
        return True

    def _is_canceled(self) -> bool:
        if self._hurried or time.monotonic() < self._next_check:
            return self._hurried
        self._next_check = time.monotonic() + _CANCEL_CHECK_SECONDS
        try:
            with self._store.without_retries():
                return self._store.workflows.get(self._workflow.id).is_canceled
        except (NotFound, BrokerError) as error:
            return isinstance(error, NotFound)

    def _can_schedule(self) -> bool:
        from torc.autoscale.scheduling import can_schedule

        return self._options.settings is not None and can_schedule(self._options.settings)

    def _perform(self, index: int, action: Action) -> None:
        if action.action_type == "run_commands":
            is_last = action.trigger_type == "on_worker_complete"
            variables = {}
            if action.trigger_type == "on_workflow_complete":
                variables = outcome_variables(self._store.workflows.get(self._workflow.id))
            run_commands(
                self._place,
                self._workflow,
                index + 1,
                action.commands,
                variables,
                unwanted=lambda: self.finished or (not is_last and self._is_canceled()),
            )
            return
        from torc.autoscale.scheduling import schedule_action

        options = self._options
        assert options.settings
        schedule_action(
            self._store, options.settings, self._workflow.id, index, action, options.output_dir
        )
