"""Runs an executor's threads, which send its calls, settle their futures and tend its runners."""

import atexit
import concurrent.futures
import logging
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Protocol

from torc.client.client import Client
from torc.client.executor import outcomes
from torc.client.executor.future import CallFailed, Future
from torc.client.executor.pickling import unpickle
from torc.client.executor.value_files import ValueFiles
from torc.model.calls import Pickled
from torc.model.errors import BrokerUnavailable, TorcError
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.services.calls.entry import Entry
from torc.services.calls.tracker import CallTracker
from torc.services.calls.workflow import expect_calls, obstacle
from torc.services.workflows.files import serving_files

log = logging.getLogger(__name__)

_KEPT_CALLS = 1024
"""How many calls stay in the workflow, to be looked at, after their results were dropped."""
_DROPPED_AT_ONCE = 1024
_ROUND_SECONDS = 0.5
_QUIET_SECONDS = 10


class Runners(Protocol):
    """Provides the runners for an executor's calls that have no labels."""

    def tend(self) -> str | None:
        """Get runners if calls need them. Returns why those that wait will get none, if so."""

    def close(self) -> None:
        """Let the runners go."""

    def detach(self) -> None:
        """Leave the runners to finish the calls."""


class Dispatcher:
    """Holds the futures of one executor and of its views, until they are done."""

    def __init__(
        self, client: Client, workflow: Workflow, files: ValueFiles, runners: Runners | None
    ) -> None:
        self.client, self.workflow, self.files = client, workflow, files
        self.tracker = CallTracker(client.store, workflow.id)
        self._runners = runners
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._pending: set[Future[Any]] = set()
        self._forgotten: deque[Entry] = deque()
        self._dropped: deque[Entry] = deque()
        self._read_files: set[str] = set()
        self._refusal: Callable[[], Exception] | None = None
        """Makes the error for a call that comes too late."""
        self._is_detached = False
        self._has_unsent, self._wants_runners = threading.Event(), threading.Event()
        self._is_ending, self._has_ended = threading.Event(), threading.Event()
        self._flushed_at = 0.0
        self._heard_at, self._said = time.monotonic(), ""

    def start(self, adopted: Iterable[Future[Any]] = ()) -> None:
        """Start the threads. The `adopted` futures are those of calls that are stored already."""
        self._pending.update(adopted)
        self._wants_runners.set()
        for step in (self._send, self._receive):
            threading.Thread(target=self._repeat, args=[step], name="torc", daemon=True).start()
        threading.Thread(target=self._supervise, name="torc", daemon=True).start()
        atexit.register(self._at_exit)

    def check_open(self) -> None:
        """Raise unless the executor takes calls."""
        if self._refusal:
            raise self._refusal()
        if os.getpid() != self._pid:
            raise RuntimeError("a forked process cannot use its parent's executor; make a new one")

    def submit(self, future: Future[Any], *, is_ready: bool = True) -> None:
        """Take on a future. Unless it is ready, `send` or `fail` must follow."""
        with self._lock:
            if self._refusal:
                raise self._refusal()
            self._pending.add(future)
        if is_ready:
            self.send(future)

    def send(self, future: Future[Any]) -> None:
        """Have a call stored."""
        self.tracker.unsent.append(future.entry)
        if not self._has_unsent.is_set():
            self._has_unsent.set()

    def fail(self, futures: list[Future[Any]], error: BaseException | None) -> None:
        """End the calls that no runner has with an error, or without one as canceled."""
        for future in futures:
            future.reason = error
        try:
            self.tracker.withdraw([future.entry for future in futures])
        finally:
            self._settle()
            for future in futures:
                future.reason = None

    def cancel(self, future: Future[Any], *, even_if_running: bool) -> None:
        """Cancel a call, and its future unless it is still running."""
        if self._has_ended.is_set():
            return
        (self.tracker.stop if even_if_running else self.tracker.withdraw)([future.entry])
        self._settle()
        if even_if_running or future.entry.status is JobStatus.CANCELED:
            concurrent.futures.wait([future])  # Another thread may be about to settle it.

    def is_running(self, entry: Entry) -> bool:
        """Whether a runner is making a call now."""
        return self.tracker.is_running(entry)

    def job_id(self, future: Future[Any]) -> int | None:
        """Wait until a call is stored, and return its job's id."""
        while not (future.done() or self.tracker.await_stored(future.entry, _ROUND_SECONDS)):
            pass
        return future.entry.job_id

    def load(self, value: Pickled) -> Any:
        """Unpickle what a call returned or raised."""
        loaded = unpickle(value, self.files.folder)
        if value.file:
            self._read_files.add(value.file)
        return loaded

    def forget(self, entry: Entry) -> None:
        """Take note that a result has been read and is no longer wanted. It takes no lock."""
        if entry.status is JobStatus.COMPLETED and not self._is_detached:
            if not self._has_ended.is_set():
                self._forgotten.append(entry)
            elif entry.value and entry.value.file and os.getpid() == self._pid:
                self.files.remove(entry.value.file)

    def refuse_calls(self) -> None:
        """Take no more calls, and end once those that were taken have. It takes no lock."""
        self._refusal = self._refusal or (
            lambda: RuntimeError("cannot schedule new futures after shutdown")
        )

    def shutdown(self, *, wait: bool, cancel_futures: bool = False, stop: bool = False) -> None:
        """Do as `Executor.shutdown` says. With `stop`, even running calls are canceled."""
        with self._lock:
            self.refuse_calls()
            entries = [each.entry for each in self._pending] if stop or cancel_futures else []
        if entries and not self._is_ending.is_set():
            (self.tracker.stop if stop else self.tracker.withdraw)(entries)
            self._settle()
        self._wants_runners.set()
        try:
            if wait:
                self._has_ended.wait()
        except KeyboardInterrupt:
            if not stop:
                self.shutdown(wait=True, stop=True)
            raise

    def detach(self) -> None:
        """Store the calls that have been submitted, and stop following them."""
        with self._lock:
            self.refuse_calls()
            futures = list(self._pending)
        for future in futures:
            self.job_id(future)
        self._is_detached = True
        advice = f"`Executor.attach({self.workflow.id})` gives new futures"
        self._break(f"the executor was detached; {advice}")
        self._has_ended.wait()

    def _at_exit(self) -> None:
        if os.getpid() == self._pid:
            is_interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt)
            self.shutdown(wait=True, stop=is_interrupted and not hasattr(sys, "ps1"))

    def _repeat(self, step: Callable[[], None]) -> None:
        """Take a step again and again, through outages, until the executor ends."""
        timeout = 60 * self.workflow.settings.compute_node_wait_for_healthy_database_minutes
        worked_at = time.monotonic()
        while not self._is_ending.is_set():
            try:
                step()
                worked_at = time.monotonic()
            except BrokerUnavailable as error:
                if time.monotonic() - worked_at > timeout:
                    self._break(str(error), error)
                elif not self._is_ending.wait(_ROUND_SECONDS):
                    self._say(f"Waiting for the broker: {error}")
            except BaseException as error:
                self._break(str(error), error)

    def _send(self) -> None:
        unsent = self.tracker.unsent
        self._has_unsent.clear()
        if not unsent and len(self._forgotten) < _DROPPED_AT_ONCE:
            self._has_unsent.wait(_ROUND_SECONDS)
        if unsent or self.tracker.is_in_doubt:
            batch = self.tracker.flush()
            if batch and time.monotonic() > self._flushed_at + _ROUND_SECONDS:
                self._wants_runners.set()
            self._flushed_at = time.monotonic()
            self._settle()
        if self._forgotten:
            self._drop()

    def _receive(self) -> None:
        try:
            self.tracker.follow(_ROUND_SECONDS)
        finally:
            self._settle()

    def _settle(self) -> None:
        """End the futures of the calls that have ended, and so run their callbacks."""
        ended = self.tracker.ended
        while ended:
            try:
                entry = ended.popleft()
            except IndexError:
                break
            future, entry.owner = entry.owner, None
            if entry.files and entry.status in (JobStatus.COMPLETED, JobStatus.CANCELED):
                self.files.release(entry.files)  # A call that failed may be run again.
            with suppress(concurrent.futures.InvalidStateError):  # The executor has broken.
                outcomes.settle(future)
            self._pending.discard(future)
            self._heard_at = time.monotonic()
        if self._refusal and not self._pending:
            self._wants_runners.set()

    def _drop(self) -> None:
        forgotten, dropped = self._forgotten, self._dropped
        for _ in range(len(forgotten)):
            dropped.append(entry := forgotten.popleft())
            if entry.value and entry.value.file:
                self._read_files.discard(entry.value.file)
                self.files.remove(entry.value.file)
        if len(dropped) >= _KEPT_CALLS + _DROPPED_AT_ONCE:
            self.tracker.drop([dropped.popleft() for _ in range(len(dropped) - _KEPT_CALLS)])

    def _supervise(self) -> None:
        try:
            with serving_files(self.client.store, self.workflow.id):
                self._repeat(self._tend)
            self._leave_runners()
            with suppress(TorcError), self.client.store.without_retries():
                expect_calls(self.client.store, self.workflow.id, False)
            if not self._is_detached:
                for file in list(self._read_files):
                    self.files.remove(file)
                self.files.tidy(at_once=True)
        finally:
            atexit.unregister(self._at_exit)
            self._has_ended.set()

    def _leave_runners(self) -> None:
        if runners := self._runners:
            with suppress(TorcError):
                if self._is_detached:
                    runners.tend()  # The last calls may have been stored since the last look.
            with suppress(TorcError):
                (runners.detach if self._is_detached else runners.close)()

    def _tend(self) -> None:
        self._wants_runners.wait(_ROUND_SECONDS)
        self._wants_runners.clear()
        with self._lock:
            if self._refusal and not self._pending:
                self._is_ending.set()
                return
            if not self._pending:
                self._heard_at = time.monotonic()
        self.files.tidy()
        self._tend_runners()
        if time.monotonic() - self._heard_at > _QUIET_SECONDS:
            self._heard_at = time.monotonic()
            if reason := obstacle(self.client.store, self.workflow.id):
                self._say(f"The calls of workflow {self.workflow.id} wait: {reason}")

    def _tend_runners(self) -> None:
        if self._runners and (problem := self._runners.tend()):
            waiting = [each for each in self._pending.copy() if not each.entry.profile.labels]
            self.fail(waiting, CallFailed(f"no runner can make this call: {problem}", "launch"))

    def _break(self, reason: str, cause: BaseException | None = None) -> None:
        """Fail every future, and end the executor."""

        def error() -> Exception:
            broken = concurrent.futures.BrokenExecutor(reason)
            broken.__cause__ = cause
            return broken

        with self._lock:
            self._refusal = error
            futures, self._pending = self._pending, set()
        for future in futures:
            with suppress(concurrent.futures.InvalidStateError):
                future.set_exception(error())
        self._is_ending.set()
        self._wants_runners.set()

    def _say(self, line: str) -> None:
        if line != self._said:
            self._said = line
            log.warning("%s", line)
