"""Runs calls in warm workers, and shows each call to the runner as a process that exits."""

import math
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from torc.runner.jobs.attempt import Attempt
from torc.runner.logs.files import LogFiles
from torc.runner.processes.interface import Exit, HostFault, Processes
from torc.runner.watchdog.process_table import ProcessTable
from torc.runner.workers.messages import Opening, Request, framed
from torc.runner.workers.spare_logs import SpareLogs
from torc.runner.workers.worker import Worker

_REVIEW_SECONDS = 0.1
_IDLE_SECONDS = 300
_SPARE_WORKERS = 2
"""How many workers there may be beyond the most calls that have run at once."""
_MOST_CALLS = 100_000
"""The C library never frees the variables that a worker sets for each call."""
_DYING_SECONDS = 2
_ID_REUSE_SECONDS = 1
"""After a longer time, a process id may name another process."""

_Start = Callable[[int, int, int], int]
"""Starts a worker with these three standard streams, and returns its process id."""


class WorkerPool:
    """Implements `Processes` for calls as well, by starting, reusing and ending workers.

    While a worker serves an attempt, it is that attempt's process: it is measured, suspended and
    killed like any other. Its reply counts as its exit.
    """

    def __init__(self, processes: Processes, files: LogFiles, table: ProcessTable) -> None:
        self._by_pid: dict[int, Worker] = {}
        self._processes = processes
        self.start, self.read, self.wake = processes.start, processes.read, processes.wake
        self.disown = processes.disown
        self._files = files
        self._table = table
        self._logs = SpareLogs(files)
        self._idle: list[Worker] = []
        """Oldest first."""
        self._busy: set[Worker] = set()
        self._most_busy = 0
        self._answered: list[Exit] = []
        self._review_at = math.inf

    def call(
        self,
        attempt: Attempt,
        key: object,
        variables: dict[str, str],
        start: _Start,
        unless: Callable[[], bool],
    ) -> int | None:
        """Send a call to a worker and return its process id, or None if `unless` says no.

        A worker is reused for the same `key`, unless that is None. `start` starts a new one.
        """
        function, call = attempt.claim.profile.function, attempt.claim.details.call
        assert function
        if attempt.gpus:
            self.free_gpus(attempt.gpus, key)
        while True:
            worker, opening = self._take_idle(key), b""
            if worker is None:
                worker = self._spawn(attempt, key, start)
                opening = framed(
                    Opening(function.python, attempt.workflow.workdir, attempt.workdir)
                )
            own_logs = attempt.logs
            try:
                logs = self._logs.prepare(worker, attempt)
            except HostFault:
                self._retire(worker)
                raise
            if unless():
                self._retire(worker)
                return None
            request = Request(
                variables,
                None if function.pickled is worker.function else function.pickled,
                call.data if call else b"",
                attempt.call_inputs,
                logs,
                own_logs if logs and worker.spare_logs else None,
                worker.spare_logs is None and key is not None,
            )
            # First, since the watchdog cannot know a worker by the token in its environment.
            self._table.set_pid(attempt.table_offset, worker.pid)
            try:
                worker.send(opening + framed(request))
            except OSError:
                if not opening:  # It died while it was idle. The exit of a new one is the call's.
                    attempt.logs = own_logs
                    self._retire(worker)
                    continue
            worker.attempt, worker.function = attempt, function.pickled
            attempt.cpu_seconds_before = worker.cpu_seconds
            self._busy.add(worker)
            if attempt.started + _REVIEW_SECONDS < self._review_at:
                self._review_at = attempt.started + _REVIEW_SECONDS
            return worker.pid

    def wait(self, timeout: float) -> list[Exit]:
        """Wait as `Processes.wait` does, and return the ends of calls as well as of commands."""
        if not self._by_pid:
            return self._processes.wait(timeout)
        now = time.monotonic()
        if now >= self._review_at:
            self._review(now)
        exits = self._processes.wait(min(timeout, self._review_at - now))
        if exits:
            exits = [each for exit in exits if (each := self._sift(exit))]
        if self._answered:
            exits += self._answered
            self._answered = []
        return exits

    def leftovers(self, pid: int, seconds: float) -> list[int]:
        """Find what a job left running. What a call has started stays with its worker."""
        worker = self._by_pid.get(pid)
        return [] if worker and not worker.has_exited else self._processes.leftovers(pid, seconds)

    def maybe_detached(self, pid: int, seconds: float) -> list[int]:
        """List the processes that a job may have detached, less those from before the call.

        All of the machine's processes may be newer than a worker, and each is slow to look at.
        """
        suspects, worker = self._processes.maybe_detached(pid, seconds), self._by_pid.get(pid)
        if worker is None:
            return suspects
        now = time.monotonic()
        earlier = worker.suspects if now - worker.suspected_at < _ID_REUSE_SECONDS else ()
        worker.suspects, worker.suspected_at = frozenset(suspects), now
        return [each for each in suspects if each not in earlier]

    def release(self, pid: int) -> None:
        """Forget the process of an attempt that has ended, or keep its worker for the next."""
        worker = self._by_pid.get(pid)
        if worker is None or worker.attempt is None:
            self._processes.release(pid)
            return
        attempt, worker.attempt, worker.reply = worker.attempt, None, None
        self._busy.discard(worker)
        worker.calls, worker.has_answered = worker.calls + 1, False
        if worker.has_exited:
            self._forget(worker)
        elif attempt.signalled or worker.calls >= _MOST_CALLS:
            self._retire(worker)
        else:
            worker.idle_since = attempt.ended
            self._idle.append(worker)

    def free_gpus(self, devices: list[str], key: object = None) -> None:
        """Kill the idle workers that may hold memory of these devices, except those of `key`."""
        holders = [w for w in self._idle if w.key != key and not set(devices).isdisjoint(w.gpus)]
        if holders:
            from torc.runner.processes import trees  # It imports psutil, which is slow.

            trees.kill_and_wait({f"worker {w.pid}": w.pid for w in holders}, _DYING_SECONDS)
            for worker in holders:
                self._retire(worker)

    def close(self) -> None:
        """End the idle workers, and wait briefly for their exit handlers."""
        for worker in self._busy:
            worker.dismiss()
        for worker in self._idle.copy():
            self._retire(worker)
        deadline = time.monotonic() + 2 * _DYING_SECONDS
        while len(self._by_pid) > len(self._busy) and (left := deadline - time.monotonic()) > 0:
            self.wait(left)
        self._processes.close()

    def _take_idle(self, key: object) -> Worker | None:
        for at in range(len(self._idle) - 1, -1, -1):
            if self._idle[at].key == key:
                worker = self._idle.pop(at)
                if time.monotonic() - worker.idle_since > _REVIEW_SECONDS:
                    self._logs.check(worker)
                return worker
        return None

    def _spawn(self, attempt: Attempt, key: object, start: _Start) -> Worker:
        self._most_busy = max(self._most_busy, len(self._busy) + 1)
        while self._idle and len(self._idle) + len(self._busy) >= self._most_busy + _SPARE_WORKERS:
            self._retire(self._idle[0])
        with ExitStack() as its_ends, ExitStack() as own_ends:
            stdin, requests = _pipe(its_ends, own_ends)
            replies, stdout = _pipe(own_ends, its_ends)
            unused, stderr = self._files.open(attempt.logs, fresh=True)
            its_ends.callback(os.close, unused)
            its_ends.callback(os.close, stderr)
            pid = start(stdin, stdout, stderr)
            own_ends.pop_all()
        worker = self._by_pid[pid] = Worker(key, attempt.gpus, requests, self._note_reply)
        worker.pid = pid
        self._processes.read(replies, worker.receive)
        return worker

    def _note_reply(self, worker: Worker) -> None:
        attempt, reply = worker.attempt, worker.reply
        assert reply
        if attempt is None or worker.has_exited:
            return
        attempt.value = reply.value
        if reply.has_printed or reply.code or attempt.stop:
            self._logs.hand_over(worker)
        if worker.key is None or attempt.stop:
            worker.dismiss()
        else:
            used, worker.cpu_seconds = reply.cpu_seconds - worker.cpu_seconds, reply.cpu_seconds
            self._answered.append(Exit(worker.pid, reply.code, used, None))
            worker.has_answered = True

    def _sift(self, exit: Exit) -> Exit | None:
        """Return the exit of a real process, unless it is a worker that owed no reply."""
        worker = self._by_pid.get(exit.pid)
        if worker is None:
            return exit
        worker.has_exited = True
        if worker.attempt is None:
            self._forget(worker)
            return None
        if worker.has_answered:
            return None
        self._logs.hand_over(worker)
        # Whatever its exit code, a call that has not returned has not completed.
        code = worker.reply.code if worker.reply else exit.code or 1
        peak = None if worker.calls else exit.peak_memory_bytes
        return Exit(exit.pid, code, exit.cpu_seconds - worker.cpu_seconds, peak)

    def _review(self, now: float) -> None:
        """Give the calls that last their logs, and end the workers that nobody has needed."""
        for worker in self._busy:
            if worker.attempt and now - worker.attempt.started >= _REVIEW_SECONDS:
                self._logs.hand_over(worker)
        while self._idle and now - self._idle[0].idle_since > _IDLE_SECONDS:
            self._retire(self._idle[0])
        is_due = any(worker.spare_logs for worker in self._busy)
        self._review_at = now + (_REVIEW_SECONDS if is_due else _IDLE_SECONDS / 10)

    def _retire(self, worker: Worker) -> None:
        with suppress(ValueError):
            self._idle.remove(worker)
        worker.dismiss()
        self._logs.discard(worker)

    def _forget(self, worker: Worker) -> None:
        self._retire(worker)
        del self._by_pid[worker.pid]
        self._processes.release(worker.pid)


def _pipe(readers: ExitStack, writers: ExitStack) -> tuple[int, int]:
    """Open a pipe, whose ends close with these stacks. Raises HostFault."""
    try:
        reader, writer = os.pipe()
    except OSError as error:
        raise HostFault(f"cannot start processes: {error}") from error
    readers.callback(os.close, reader)
    writers.callback(os.close, writer)
    return reader, writer
