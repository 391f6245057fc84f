"""Looks at how a command exited, and at the processes that it left behind."""

import logging
import time

from torc.model.attempts import Outcome
from torc.runner.jobs import run_directories
from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.attempt_result import SUCCESS, AttemptResult
from torc.runner.processes.interface import Processes
from torc.runner.signals import numbers_of

log = logging.getLogger(__name__)

_SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.002, 0.25
_ANNOUNCE_WAIT_SECONDS = 10
# A scheduler or systemd signals jobs and runner together, and a job may die first.
_DEATHS_BY_SHUTDOWN = {128 + number for number in numbers_of("SIGINT", "SIGTERM", "SIGUSR2")}
_SHUTDOWN_DOUBT_SECONDS = 0.5


def await_leftovers(attempt: Attempt, processes: Processes, seconds: float) -> float:
    """Return 0 if all the attempt's processes have ended, or else the seconds until the next look.

    `seconds` is how long the attempt has run, without the time that it was suspended.
    """
    assert attempt.exit
    if attempt.leftovers is None:
        if not processes.leftovers(attempt.pid, _age(attempt)):
            return 0
        from torc.runner.processes.leftovers import Leftovers  # It imports psutil, which is slow.

        attempt.leftovers = Leftovers(
            lambda: processes.leftovers(attempt.pid, _age(attempt)),
            seconds,
            failed=attempt.exit.code != 0,
        )
    leftovers = attempt.leftovers
    if leftovers.have_ended(seconds):
        if note := leftovers.note(except_files=filter(None, attempt.logs)):
            attempt.notes.append(note)
        return 0
    waited = seconds - leftovers.since
    if waited > _ANNOUNCE_WAIT_SECONDS and not attempt.is_wait_announced:
        attempt.is_wait_announced = True
        log.info("The command of %r has ended; waiting for %s", attempt.claim.name, str(leftovers))
    return min(max(waited / 4, _SHORTEST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)


def judge(attempt: Attempt, is_in_allocation: bool) -> tuple[AttemptResult, float]:
    """The result of an attempt that ended by itself, and the seconds in which it may yet change."""
    assert attempt.exit
    if code := attempt.exit.code:
        # A program that catches the scheduler's signal may exit with any code.
        may_be_shutdown = is_in_allocation or code in _DEATHS_BY_SHUTDOWN
        doubt_seconds = _SHUTDOWN_DOUBT_SECONDS if may_be_shutdown else 0
        return AttemptResult(Outcome.FAILED, code), doubt_seconds
    if attempt.claim.details.creates_workdir and (note := run_directories.fault(attempt)):
        return AttemptResult(Outcome.FAILED, 1, "run_directory", note), 0
    return SUCCESS, 0


def kill_detached(attempt: Attempt, processes: Processes) -> None:
    """Kill what a failed attempt detached with `setsid`, so that no later attempt meets it."""
    assert attempt.exit
    if suspects := processes.maybe_detached(attempt.exit.pid, _age(attempt)):
        from torc.runner.jobs import stopping  # It imports psutil, which is slow.

        if note := stopping.kill_detached(attempt.claim.token, suspects):
            attempt.notes.append(note)


def _age(attempt: Attempt) -> float:
    return time.monotonic() - attempt.started
