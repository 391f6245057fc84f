"""Takes claims to their start, which may have to wait for the broker or for an action."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from torc.model.attempts import Claim, Report
from torc.model.errors import NotFound
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.jobs.slots import Slots
from torc.store import Store

if TYPE_CHECKING:
    from torc.runner.actions.runner import ActionRunner

_WORKFLOWS_KEPT = 2048


@dataclass(slots=True)
class _Waiting:
    claim: Claim
    suspended: float
    """The lease's count of lapsed time when the claim was asked for."""
    ticket: "tuple[ActionRunner, int] | None" = None


class Admission:
    def __init__(
        self,
        store: Store,
        slots: Slots,
        root: str,
        new_action_runner: Callable[[WorkflowRun], "ActionRunner"],
        choose_context: Callable[[WorkflowRun], None],
    ) -> None:
        self.waiting: dict[str, _Waiting] = {}
        self.action_runners: dict[WorkflowRun, ActionRunner] = {}
        self._store = store
        self._slots = slots
        self._root = root
        self._choose_context = choose_context
        self._new_action_runner = new_action_runner
        self._workflows: dict[tuple[int, int], WorkflowRun] = {}

    def take_on(self, workflow: WorkflowRun) -> None:
        self._choose_context(workflow)
        if workflow.triggers.actions:
            self.action_runners[workflow] = self._new_action_runner(workflow)
        if len(self._workflows) >= _WORKFLOWS_KEPT:
            self._workflows = {(kept.id, kept.run_id): kept for kept in self.action_runners}
        self._workflows[workflow.id, workflow.run_id] = workflow

    def add(self, claims: list[Claim], suspended: float) -> None:
        for claim in claims:
            self.waiting[claim.token] = _Waiting(claim, suspended)

    def start_what_can(self) -> None:
        """Raises BrokerError, and may then be called again."""
        if self.action_runners:
            self.drop_finished_actions()
        for waiting in list(self.waiting.values()):
            claim = waiting.claim
            try:
                workflow = self._workflow_of(claim)
                if self.action_runners and self._must_wait(waiting, workflow):
                    continue
                outputs = workflow.prepare(claim)
            except NotFound:
                self.decline(claim.token)
                continue
            if self._slots.fault:
                self.decline(claim.token)
            else:
                self._slots.start(claim, workflow, outputs, waiting.suspended)
                del self.waiting[claim.token]

    def decline(self, token: str) -> None:
        if waiting := self.waiting.pop(token, None):
            self._slots.decline(waiting.claim)

    def decline_all(self) -> None:
        for token in list(self.waiting):
            self.decline(token)

    def heard(self, reports: list[Report]) -> None:
        for report in reports:
            workflow = self._workflows.get((report.claim.workflow_id, report.claim.run_id))
            if workflow in self.action_runners:
                self.action_runners[workflow].heard(report.claim)

    def drop_finished_actions(self) -> None:
        for workflow in [w for w, actions in self.action_runners.items() if actions.finished]:
            if self.action_runners.pop(workflow).has_torn_down:
                # A job that is added later needs the set-up again.
                self._workflows.pop((workflow.id, workflow.run_id), None)
        for actions in self.action_runners.values():
            actions.fellows = len(self.action_runners)

    def abandon_actions(self) -> None:
        for actions in self.action_runners.values():
            actions.abandon()

    def _workflow_of(self, claim: Claim) -> WorkflowRun:
        key = claim.workflow_id, claim.run_id
        known = self._workflows.get(key)
        if not (known and known.is_still_it()):
            if known in self.action_runners:
                self.action_runners[known].abandon()
            self.take_on(WorkflowRun(self._store, self._root, *key))
        return self._workflows[key]

    def _must_wait(self, waiting: _Waiting, workflow: WorkflowRun) -> bool:
        actions = self.action_runners.get(workflow)
        if actions is None or actions.finished:
            return actions is not None and actions.has_torn_down
        if waiting.ticket is None or waiting.ticket[0] is not actions:
            waiting.ticket = actions, actions.ticket(waiting.claim)
        return actions.cleared < waiting.ticket[1]
