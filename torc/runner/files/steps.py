"""Runs, on other threads, what an attempt with declared files needs before and after it runs."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Protocol

from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import AttemptResult
from torc.runner.wakeup import Wakeup

_Work = tuple[Attempt, Callable[[], AttemptResult | None]]


class FileStep(Protocol):
    """Work on an attempt's files. Each call has a thread to itself, and may take any time.

    A long call should give up once `attempt.stop` is set. An exception stops the runner.
    """

    def before_start(self, attempt: Attempt) -> AttemptResult | None:
        """Prepare for the command. A result ends the attempt without starting it."""

    def after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        """Look at what the command left, however it ended, and return the attempt's result."""


class FileSteps:
    """Takes attempts through the steps: in order before the start, and in reverse after the end."""

    def __init__(self, steps: Sequence[FileStep], wakeup: Wakeup) -> None:
        self.finished: deque[tuple[Attempt, AttemptResult | None]] = deque()
        """The attempts that are through, for the loop to take. None says to start the command."""
        self._steps = steps
        self._wakeup = wakeup
        self._work: SimpleQueue[_Work | None] = SimpleQueue()
        self._idle: list[None] = []
        """One item for each thread that has no work. A list needs no lock."""
        self._threads = 0

    def before_start(self, attempt: Attempt) -> None:
        """Begin the steps that come before an attempt's command."""
        self._submit(attempt, partial(self._before_start, attempt))

    def after_end(self, attempt: Attempt, result: AttemptResult) -> None:
        """Begin the steps that come after an attempt's command."""
        self._submit(attempt, partial(self._after_end, attempt, result))

    def close(self) -> None:
        """Let the threads end. None is waited for, since a file server may never answer."""
        for _ in range(self._threads):
            self._work.put(None)

    def _before_start(self, attempt: Attempt) -> AttemptResult | None:
        for step in self._steps:
            if result := step.before_start(attempt):
                return result
        return None

    def _after_end(self, attempt: Attempt, result: AttemptResult) -> AttemptResult:
        for step in reversed(self._steps):
            result = step.after_end(attempt, result)
        return result

    def _submit(self, attempt: Attempt, work: Callable[[], AttemptResult | None]) -> None:
        if self._idle:
            self._idle.pop()
        else:
            self._threads += 1
            threading.Thread(target=self._serve, name="file steps", daemon=True).start()
        self._work.put((attempt, work))

    def _serve(self) -> None:
        for attempt, work in iter(self._work.get, None):
            try:
                result = work()
            except Exception as error:
                self._wakeup.crashed(error)
                return
            self._idle.append(None)
            self.finished.append((attempt, result))
            self._wakeup.wake()
