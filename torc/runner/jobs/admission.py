"""Starts claimed jobs once their workflow's folder, setup and actions allow it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torc.model.attempts import Claim, Report
from torc.model.errors import NotFound
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.context.contexts import Contexts
from torc.runner.jobs.slots import Slots
from torc.runner.processes.interface import HostFault
from torc.store import Store

if TYPE_CHECKING:
    from torc.runner.actions.runner import ActionRunner

_WORKFLOWS_KEPT = 2048


_Key = tuple[int, int, str]
"""A workflow's id, run and origin. A broker with other data gives the same ids to others."""


@dataclass(slots=True)
class _Waiting:
    """A claimed job that may not start yet."""

    claim: Claim
    suspended: float
    """The lease's count of lapsed time when the claim was asked for."""
    awaited_pass: "tuple[ActionRunner, int] | None" = None


class Admission:
    """Holds the claims that have yet to start, and the workflows and actions that they wait for."""

    def __init__(
        self,
        store: Store,
        slots: Slots,
        root: str,
        new_action_runner: Callable[[WorkflowRun], "ActionRunner"],
        contexts: Contexts,
    ) -> None:
        self.waiting: dict[str, _Waiting] = {}
        self.contexts = contexts
        self._action_runners: dict[WorkflowRun, ActionRunner] = {}
        self._store = store
        self._slots = slots
        self._root = root
        self._new_action_runner = new_action_runner
        self._workflows: dict[_Key, WorkflowRun] = {}
        self._served: set[WorkflowRun] = set()

    def add_own(self, workflow: WorkflowRun) -> None:
        """Begin the actions of the runner's own workflow, before it has claimed any job."""
        self._workflows[_key_of(workflow)] = workflow
        with suppress(HostFault):  # Its first job finds the fault again.
            self._is_prepared(workflow)

    def add(self, claims: list[Claim], suspended: float) -> None:
        """Take new claims, which `start_ready` then starts."""
        for claim in claims:
            self.waiting[claim.token] = _Waiting(claim, suspended)

    def start_ready(self) -> None:
        """Start each claim that waits for nothing, and hand back those that cannot run here.

        Raises BrokerError, and may then be called again.
        """
        if self._action_runners:
            self._drop_finished_actions()
        prepared: dict[WorkflowRun, bool] = {}
        for waiting in list(self.waiting.values()):
            claim, is_startable, declared = waiting.claim, False, None
            try:
                workflow = self._workflow_of(claim)
                if workflow not in prepared:
                    prepared[workflow] = self._is_prepared(workflow)
                if prepared[workflow]:
                    if self._action_runners and self._must_wait(waiting, workflow):
                        continue
                    is_startable, declared = True, workflow.prepare(claim)
            except NotFound:
                pass
            except HostFault as fault:
                self._slots.fault = str(fault)
            if not is_startable or self._slots.fault:
                self.decline(claim.token)
            else:
                self._slots.start(claim, workflow, declared, waiting.suspended)
                del self.waiting[claim.token]

    def decline(self, token: str) -> None:
        """Hand a claim back, unless it has started."""
        if waiting := self.waiting.pop(token, None):
            self._slots.decline(waiting.claim)

    def decline_all(self) -> None:
        """Hand back every claim that has not started."""
        for token in list(self.waiting):
            self.decline(token)

    def note_delivered(self, reports: list[Report]) -> None:
        """Tell the actions that the broker has these results, which may make some of them due."""
        if self.has_actions():
            for report in reports:
                claim = report.claim
                workflow = self._workflows.get((claim.workflow_id, claim.run_id, claim.origin))
                if workflow in self._action_runners:
                    self._action_runners[workflow].note_ended(claim)

    def has_actions(self) -> bool:
        """Whether the actions of any workflow are still being watched or run."""
        if self._action_runners:
            self._drop_finished_actions()
        return bool(self._action_runners)

    def close_actions(self, *, hurry: bool) -> None:
        """Fire the last actions of every workflow, as `ActionRunner.close` does."""
        for actions in self._action_runners.values():
            actions.close(hurry=hurry)

    def abandon_actions(self) -> None:
        """Kill the actions that are running, and fire no more."""
        for actions in self._action_runners.values():
            actions.abandon()

    def _workflow_of(self, claim: Claim) -> WorkflowRun:
        key = claim.workflow_id, claim.run_id, claim.origin
        if key not in self._workflows:
            stored = self._store.workflows.get(claim.workflow_id)
            if stored.origin != claim.origin:
                raise NotFound(f"workflow {stored.id} is not the one that was claimed from")
            if len(self._workflows) >= _WORKFLOWS_KEPT:
                self._served = set(self._action_runners)
                self._workflows = {_key_of(kept): kept for kept in self._served}
            self._workflows[key] = WorkflowRun(self._store, self._root, stored, claim.run_id)
        return self._workflows[key]

    def _is_prepared(self, workflow: WorkflowRun) -> bool:
        """A runner fires the actions only of workflows whose jobs it can run."""
        if not self.contexts.prepare(workflow):
            return False
        if workflow not in self._served and not workflow.setup_failure:
            self._served.add(workflow)
            if workflow.triggers.actions:
                self._action_runners[workflow] = self._new_action_runner(workflow)
        return True

    def _drop_finished_actions(self) -> None:
        for workflow in [w for w, actions in self._action_runners.items() if actions.finished]:
            if self._action_runners.pop(workflow).has_torn_down:
                # A job that is added later needs `on_worker_start` again.
                self._workflows.pop(_key_of(workflow), None)
                self._served.discard(workflow)
        for actions in self._action_runners.values():
            actions.poll_factor = len(self._action_runners)

    def _must_wait(self, waiting: _Waiting, workflow: WorkflowRun) -> bool:
        actions = self._action_runners.get(workflow)
        if actions is None or actions.finished:
            return actions is not None and actions.has_torn_down
        if waiting.awaited_pass is None or waiting.awaited_pass[0] is not actions:
            waiting.awaited_pass = actions, actions.pass_before(waiting.claim)
        return actions.cleared_pass < waiting.awaited_pass[1]


def _key_of(workflow: WorkflowRun) -> _Key:
    return workflow.id, workflow.run_id, workflow.origin
