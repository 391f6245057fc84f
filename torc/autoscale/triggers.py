"""Decides which of a workflow's actions are due, and which process fires each one."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, get_args

from torc.model.records import Workflow
from torc.model.states import FINISHED, JobStatus
from torc.model.value import Value
from torc.model.workflow import Action, Trigger
from torc.store import Store
from torc.store.layout.state_codes import JobStates, StateCode

if TYPE_CHECKING:
    from torc.store.workflows.revisions import Revision

_DOCUMENT = "fired_actions"
_ORDER: tuple[Trigger, ...] = (
    "on_workflow_start",
    "on_worker_start",
    "on_jobs_complete",
    "on_jobs_ready",
    "on_workflow_complete",
    "on_worker_complete",
)
assert set(_ORDER) == set(get_args(Trigger))

_EVERY_STATUS = frozenset(JobStatus)
_NOT_YET = {
    "on_jobs_ready": frozenset({JobStatus.UNINITIALIZED, JobStatus.BLOCKED}),
    "on_jobs_complete": _EVERY_STATUS - FINISHED,
}
"""The states in which a job holds back each job trigger."""

_RESET = StateCode.UNINITIALIZED + StateCode.STOPPING

Numbered = tuple[int, Action]


class _Firing(Value, frozen=True):
    """The stored mark that an action is being fired, or has been."""

    token: str
    runner_id: int | None = None
    """Set while a runner is at it. If that runner is lost, the action is due again."""


_Firings = dict[int, _Firing]


class View(NamedTuple):
    """The actions at one moment, each list in the order in which they are to fire."""

    workflow: Workflow
    unspent: list[Numbered]
    due: list[Numbered]
    """Without `on_worker_complete`, which only the worker can judge."""
    elsewhere: list[Numbered]
    """Being fired by a runner."""


class Triggers:
    """A `persistent` action is never spent here: each runner remembers having fired it."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        self._store = store
        self._workflow_id = workflow_id
        rows = sorted(
            store.actions.all(workflow_id), key=lambda r: _ORDER.index(r.value.trigger_type)
        )
        self.actions = {row.position: row.value for row in rows}
        self._counted = dict.fromkeys(self.actions, 0)
        """How many of each action's jobs are known to have counted."""

    def look(self) -> View:
        """Read which actions have yet to fire, which are due and which a runner is firing."""
        workflow = self._store.workflows.get(self._workflow_id)
        firings = self._firings()
        abandoned = self._abandoned(firings)
        unspent, elsewhere = [], []
        for index, action in self.actions.items():
            if index not in firings or index in abandoned:
                unspent.append((index, action))
            elif firings[index].runner_id:
                elsewhere.append((index, action))
        if workflow.is_canceled or workflow.is_changing or not workflow.is_started:
            return View(workflow, unspent, [], elsewhere)
        watches_jobs = any(action.jobs for _, action in unspent)
        states = self._store.jobs.states(workflow.id) if watches_jobs else JobStates("")
        # Whoever fires one of these looks again afterwards, unless it was that runner's last.
        awaited = (action.trigger_type != "on_worker_complete" for _, action in elsewhere)
        is_over = workflow.is_complete and not any(awaited)
        due = [(n, action) for n, action in unspent if self._holds(n, states, is_over)]
        return View(workflow, unspent, due, elsewhere)

    def due(self, action_type: str) -> list[Numbered]:
        """Return the due actions of a type, less those that only a runner can fire."""
        return [
            (index, action)
            for index, action in (self.look().due if self.actions else ())
            if action.action_type == action_type and action.trigger_type != "on_worker_start"
        ]

    def pending(self) -> list[Numbered]:
        """The actions that have not fired, due or not."""
        return self.look().unspent if self.actions else []

    @contextmanager
    def firing(self, index: int, runner_id: int | None = None) -> Iterator[bool]:
        """Yields whether the caller is the one to fire it. An exception leaves the action due."""
        if runner_id and self.actions[index].persistent:
            yield True
            return
        mine = _Firing(os.urandom(8).hex(), runner_id)
        firings = self._firings()
        previous = firings[index] if index in self._abandoned(firings) else None
        if not self._replace(index, previous, mine):
            yield False
            return
        try:
            yield True
        except BaseException:
            self._replace(index, mine, None)
            raise
        self._replace(index, mine, _Firing(mine.token))

    def spend(self, index: int) -> None:
        """Count an action as fired, without firing it."""
        self._replace(index, None, _Firing(os.urandom(8).hex()))

    def _holds(self, index: int, states: JobStates, is_over: bool) -> bool:
        action = self.actions[index]
        trigger = action.trigger_type
        if trigger == "on_workflow_complete":
            return is_over
        if trigger not in _NOT_YET:
            return trigger != "on_worker_complete"
        while self._counted[index] < len(action.jobs):
            if states[action.jobs[self._counted[index]]] in _NOT_YET[trigger]:
                return False
            self._counted[index] += 1
        # Jobs that a failure canceled were never ready, and need neither nodes nor preparation.
        return trigger == "on_jobs_complete" or any(
            states[job] is not JobStatus.CANCELED for job in action.jobs
        )

    def _firings(self) -> _Firings:
        return self._store.documents.get(self._workflow_id, _DOCUMENT, _Firings) or {}

    def _abandoned(self, firings: _Firings) -> set[int]:
        holders = {index: each.runner_id for index, each in firings.items() if each.runner_id}
        runners = self._store.runners.read(list(set(holders.values()))) if holders else []
        alive = {runner.id for runner in runners if runner.status == "active"}
        return {index for index, runner_id in holders.items() if runner_id not in alive}

    def _replace(self, index: int, old: _Firing | None, new: _Firing | None) -> bool:
        def change(firings: _Firings | None) -> _Firings | None:
            if (firings or {}).get(index) != old:
                return firings
            others = {other: each for other, each in (firings or {}).items() if other != index}
            return others | {index: new} if new else others or None

        stored = self._store.documents.update(self._workflow_id, _DOCUMENT, _Firings, change)
        return (stored or {}).get(index) == new


def rearm(store: Store, workflow_id: int, *, everything: bool) -> None:
    """Make actions due again after jobs were reset.

    Unless `everything` is, `on_workflow_start` stays spent, and so does a job trigger none of
    whose jobs was reset.
    """
    if store.documents.raw(workflow_id, _DOCUMENT) is None:
        return
    states = store.jobs.states(workflow_id)
    kept = {
        index
        for index, action in Triggers(store, workflow_id).actions.items()
        if not everything and _stays_spent(action, lambda job: states.codes[job] in _RESET)
    }

    def change(firings: _Firings | None) -> _Firings | None:
        return {index: each for index, each in (firings or {}).items() if index in kept} or None

    store.documents.update(workflow_id, _DOCUMENT, _Firings, change)


def rearm_in(revision: "Revision", actions: Mapping[int, Action], reset: Collection[int]) -> None:
    """Make actions due again as part of an edit that gives a workflow these and resets jobs."""
    if reset:
        kept = {
            index: firing
            for index, firing in (revision.document(_DOCUMENT, _Firings) or {}).items()
            if index in actions and _stays_spent(actions[index], reset.__contains__)
        }
        revision.set_document(_DOCUMENT, kept or None)


def _stays_spent(action: Action, is_reset: Callable[[int], bool]) -> bool:
    if action.trigger_type in _NOT_YET:
        return not any(map(is_reset, action.jobs))
    return action.trigger_type == "on_workflow_start"
