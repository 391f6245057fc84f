"""Sends the outputs and logs of attempts home, and then releases their results."""

import heapq
import itertools
import os
import socket
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import msgspec
from msgspec.structs import replace

from torc.files.transfer.contents import Slice
from torc.files.transfer.errors import CannotTravel, Delayed, transfer_errors
from torc.files.transfer.local_folder import Entry
from torc.model.attempts import Outcome, Report
from torc.model.transfers import Transfer
from torc.runner.travel.away_folder import AwayFolder
from torc.runner.travel.messages import Delivery
from torc.runner.travel.notes import Notes
from torc.runner.travel.outbox import PendingResult
from torc.runner.travel.route import Route
from torc.runner.wakeup import Wakeup
from torc.store import Store

_THREADS = 4
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.05, 2.0
_MOST_LATE_LOGS = 2_000
_LATE_LOG_SECONDS = 600


@dataclass(eq=False)
class _Task:
    """One pending result that is to be sent home, and how far it has come."""

    pending: PendingResult
    is_adopted: bool = False
    """Whether an earlier runner left it."""
    is_released: bool = False
    """Whether its result has gone on. Its logs may still follow."""
    pause: float = _FIRST_PAUSE_SECONDS
    began: float = field(default_factory=time.monotonic)


class _Withdrawn(Exception):
    """The outputs are no longer wanted at home."""


class Sender:
    """Holds results until their outputs are home. Logs hold one up only while they can be sent."""

    def __init__(
        self,
        store: Store,
        notes: Notes,
        wakeup: Wakeup,
        route_of: Callable[[PendingResult], Route],
        folder_at: Callable[[str], AwayFolder],
    ) -> None:
        self.released: deque[tuple[PendingResult, Report]] = deque()
        """The results that may be reported now, for the loop to take."""
        self.held: dict[str, _Task] = {}
        """By token, this runner's results that are not yet released."""
        self._store, self._notes, self._wakeup = store, notes, wakeup
        self._route_of, self._folder_at = route_of, folder_at
        self._due: list[tuple[float, int, _Task]] = []
        self._order = itertools.count()
        self._changed = threading.Condition()
        self._is_closed = False
        for _ in range(_THREADS):
            threading.Thread(target=self._work, name="sender", daemon=True).start()

    def add(self, pending: PendingResult, *, is_adopted: bool = False) -> None:
        """Begin to send a pending result."""
        task = _Task(pending, is_adopted)
        if not is_adopted:
            pending.save()
            self.held[pending.report.claim.token] = task
            self._notes.set(
                pending.report.claim, Transfer("outputs" if pending.outputs else "logs")
            )
        self._schedule(task, 0)

    def add_late_logs(self, pending: PendingResult) -> None:
        """Send, when that becomes possible, the logs of a result that has gone on without them."""
        if len(self._due) < _MOST_LATE_LOGS:
            self._schedule(_Task(pending, is_released=True), _FIRST_PAUSE_SECONDS)

    def withdraw(self, token: str) -> None:
        """Release a result at once. Without its outputs at home, the job has not completed."""
        if task := self.held.get(token):
            report, is_whole = task.pending.report, not task.pending.outputs
            self._release(task, report if is_whole else _ended_as(report, Outcome.HANDED_BACK))

    def close(self) -> None:
        """Stop sending. What is still held stays on the disk."""
        with self._changed:
            self._is_closed = True
            self._changed.notify_all()

    def _schedule(self, task: _Task, seconds: float) -> None:
        with self._changed:
            heapq.heappush(self._due, (time.monotonic() + seconds, next(self._order), task))
            self._changed.notify()

    def _next_task(self) -> _Task | None:
        with self._changed:
            while not self._is_closed:
                seconds = self._due[0][0] - time.monotonic() if self._due else None
                if seconds is not None and seconds <= 0:
                    self._changed.notify()
                    return heapq.heappop(self._due)[2]
                self._changed.wait(seconds)
        return None

    def _work(self) -> None:
        try:
            with self._store.without_retries():
                while task := self._next_task():
                    with suppress(_Withdrawn):
                        self._try(task)
        except Exception as error:
            if not self._is_closed:
                self._wakeup.crashed(error)

    def _try(self, task: _Task) -> None:
        pending = task.pending
        self._check(task)
        try:
            with transfer_errors(socket.gethostname()):
                self._release(task, self._send(task))
        except Delayed as error:
            if not pending.outputs:
                with suppress(Delayed), transfer_errors(socket.gethostname()):
                    self._release(task, pending.report)
            elif not (task.is_adopted or task.is_released):
                self._notes.set(
                    pending.report.claim, Transfer("outputs", error.obstacle, str(error))
                )
            self._try_later(task)

    def _try_later(self, task: _Task) -> None:
        """Outputs are tried for ever, and logs ever less often, and not for long."""
        age = 0 if task.pending.outputs else time.monotonic() - task.began
        if task.pending.outputs or (len(self._due) < _MOST_LATE_LOGS and age < _LATE_LOG_SECONDS):
            task.pause = min(2 * task.pause, max(_LONGEST_PAUSE_SECONDS, age / 10))
            self._schedule(task, task.pause)

    def _send(self, task: _Task) -> Report:
        """Send a pending result, and return the result that its attempt has after that."""
        pending, report = task.pending, task.pending.report
        claim = report.claim
        if task.is_adopted:
            owner = self._store.transfers.owner(claim.workflow_id, claim.index)
            if owner is None or owner[1] != claim.token:
                return _ended_as(report, Outcome.HANDED_BACK)  # The broker ignores it.
        try:
            route = self._route_of(pending)
            route.require_open(task.pause / 2)
            entries = msgspec.msgpack.decode(pending.entries, type=list[Entry])
            folder = self._folder_at(pending.folder)
            if folder.files.lacking(entries):
                return _ended_as(report, Outcome.LOST, "an output changed before it went home")
            files = {
                content.digest: Slice(folder.files.resolve(entry.name), content.size)
                for entry in entries
                if (content := entry.content)
            }
            ids = claim.index, claim.job_id, claim.run_id, claim.attempt_id
            logs = _list_logs(pending, files)
            delivery = Delivery(*ids, pending.outputs, entries, logs, pending.is_large)
            route.deliver(delivery, files, claim.token, partial(self._check, task))
        except CannotTravel as error:
            note = f"cannot send the outputs home: {error}"
            return _ended_as(report, Outcome.FAILED, note) if pending.outputs else report
        if entries:
            folder.note_sent(entries)
        return report

    def _check(self, task: _Task) -> None:
        if self._is_closed or (task.is_released and task.pending.outputs):
            raise _Withdrawn

    def _release(self, task: _Task, report: Report) -> None:
        pending, claim = task.pending, report.claim
        if task.is_adopted and not task.is_released:
            self._store.runners.deliver(pending.author.runner_id, [report])
            pending.discard()
            self._wakeup.request_poll()
        with self._changed:
            if task.is_released:
                return
            task.is_released = True
        self._folder_at(pending.folder).release(claim.token)
        if not task.is_adopted:
            self._notes.forget(claim)
            self.released.append((pending, report))
            del self.held[claim.token]
            self._wakeup.wake()


def _list_logs(pending: PendingResult, files: dict[bytes, Slice]) -> list[Entry]:
    """List the logs that still exist, and add them to `files`."""
    logs = []
    for suffix, (path, size, start) in pending.logs.items():
        with suppress(OSError):
            if os.path.getsize(path) >= start + size:
                content = (place := Slice(path, size, start)).content()
                files[content.digest] = place
                logs.append(Entry(suffix, content))
    return logs


def _ended_as(report: Report, outcome: Outcome, note: str | None = None) -> Report:
    cause, tail = ("transfer", f"torc: {note}") if note else ("stopped", None)
    measures = replace(report.measures, return_code=int(bool(note)), cause=cause, tail=tail)
    return replace(report, outcome=outcome, measures=measures)
