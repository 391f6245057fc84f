"""Ends attempts: a signal to the whole tree, then, when the grace is over, a kill."""

import sys

import psutil

from torc.runner.jobs.attempt import Attempt
from torc.runner.jobs.deadlines import termination_signal
from torc.runner.processes import trees


class Stopper:
    def __init__(self) -> None:
        self._scan = trees.ProcessScan()

    def press(self, attempts: list[Attempt], now: float) -> list[Attempt]:
        """Take the next step with each, and return those of which nothing runs any more."""
        if not all(attempt.signalled for attempt in attempts):
            self._scan.forget_strangers()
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


def kill_strays(attempt: Attempt) -> None:
    """Before a retry, end even what the failed attempt detached."""
    trees.kill({attempt.claim.token: 0}, trees.ProcessScan())


def _signal(attempt: Attempt, tree: list[psutil.Process]) -> None:
    number = termination_signal(attempt.workflow.settings.execution_config)
    trees.tell(tree, lambda process: process.send_signal(number))
