"""Ends attempts: a signal to the whole tree, then, when the grace is over, a kill."""

import sys
from collections.abc import Iterable

import psutil

from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.deadlines import termination_signal
from torc.runner.processes import trees
from torc.runner.processes.leftovers import programs_of
from torc.util.text import first_few

_DYING_SECONDS = 1


class Stopper:
    """Signals and kills the process trees of attempts that are being stopped."""

    def __init__(self) -> None:
        self._scan = trees.ProcessScan()

    def advance(self, attempts: list[Attempt], now: float) -> list[Attempt]:
        """Take the next step with each attempt, and return those of which nothing runs any more."""
        if not all(attempt.signalled for attempt in attempts):
            self._scan.forget_unrelated()
        leaders = {attempt.claim.token: attempt.pid for attempt in attempts}
        alive = self._scan.take(leaders)
        overdue = set()
        for attempt in attempts:
            tree = alive.get(attempt.claim.token)
            assert attempt.stop
            if tree and (now >= attempt.stop.kill_at or sys.platform == "win32"):
                overdue.add(attempt.claim.token)
            elif tree and not attempt.signalled:
                _signal(attempt, tree)
            attempt.signalled |= bool(tree)
        # A process that we may not kill, such as one under sudo, is not waited for.
        dying = trees.kill({token: leaders[token] for token in overdue}, self._scan)
        remaining = (alive.keys() - overdue) | dying
        return [attempt for attempt in attempts if attempt.claim.token not in remaining]


def kill_detached(token: str, suspects: Iterable[int]) -> str | None:
    """Kill what an attempt detached with `setsid`, if any of `suspects` carries its token.

    Returns a note that names what was killed.
    """
    detached = [process for process in trees.alive(suspects) if trees.token_of(process) == token]
    if not detached:
        return None
    note = f"killed what the failed command had detached: {first_few(programs_of(detached))}"
    trees.kill_and_wait({token: 0}, _DYING_SECONDS)
    return note


def _signal(attempt: Attempt, tree: list[psutil.Process]) -> None:
    number = termination_signal(attempt.workflow.settings.execution_config)
    trees.tell(tree, lambda process: process.send_signal(number))
