"""Runs the watchdog, a small process that outlives its runner and acts when that cannot.

It suspends the jobs while the lease has lapsed. When its input closes, the runner has died: it
kills the jobs' trees, delivers the journal and tells the broker, which frees the jobs for others.
Every runner starts one, so nothing heavy is imported until it is needed.
"""

import os
import queue
import signal
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from torc.runner.signals import numbers_of
from torc.runner.watchdog import start_permit
from torc.runner.watchdog.process_table import ProcessTableView

if TYPE_CHECKING:
    import psutil

STEPS_FLAG = "--steps"
REPLACEMENT_FLAG = "--replacement"

_RECHECK_SECONDS = 0.5
_LONGEST_SLEEP_SECONDS = 3600
_STEP_TIMEOUT_SECONDS = 5


def main(temp_folder: str, table_path: str, journal_path: str, *flags: str) -> None:
    """Watch over a runner's jobs until the runner is gone, and then clear up after it."""
    # Schedulers and service managers signal every process at once.
    for number in numbers_of("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        signal.signal(number, signal.SIG_IGN)
    process_table = ProcessTableView(table_path)
    _watch(temp_folder, process_table, REPLACEMENT_FLAG in flags)

    from torc.runner.processes import trees

    leaders = {entry.token: entry.pid for entry in process_table.entries()}
    process_table.close()
    if STEPS_FLAG in flags:
        # A killed srun would leave its step running on another node.
        trees.terminate_and_wait(leaders, _STEP_TIMEOUT_SECONDS)
    trees.kill_and_wait(leaders)

    from torc.runner.watchdog.crash_recovery import report_runner_death

    report_runner_death(temp_folder, journal_path, had_jobs=bool(leaders))


def _watch(temp_folder: str, process_table: ProcessTableView, is_replacement: bool) -> None:
    """Keep the jobs suspended whenever the deadline has passed, until the runner is gone."""
    news: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(news,), daemon=True).start()
    suspension = _Suspension.left_behind(process_table) if is_replacement else None
    while True:
        left = process_table.deadline() - time.monotonic()
        if left <= 0:
            start_permit.revoke(temp_folder)
            suspension = suspension or _Suspension()
            suspension.extend(process_table)
        elif suspension:
            suspension.lift()
            suspension = None
        pause = min(left, _LONGEST_SLEEP_SECONDS) if left > 0 else _RECHECK_SECONDS
        with suppress(queue.Empty):
            if not news.get(timeout=pause):
                return


def _listen(news: queue.SimpleQueue[bytes]) -> None:
    """Pass on what the runner writes. Windows cannot wait on a pipe with a timeout."""
    with suppress(OSError):
        while said := os.read(0, 512):
            news.put(said)
    news.put(b"")


class _Suspension:
    """The processes that are suspended during one lapse of the lease."""

    def __init__(self) -> None:
        self._tokens: set[str] = set()
        self._stopped: list[psutil.Process] = []

    @classmethod
    def left_behind(cls, process_table: ProcessTableView) -> "_Suspension":
        """What a watchdog that died had suspended, which nobody else would resume."""
        from torc.runner.processes import trees

        suspension = cls()
        leaders = {entry.token: entry.pid for entry in process_table.entries() if entry.suspendable}
        suspension._stopped = trees.suspended(leaders)
        return suspension

    def extend(self, process_table: ProcessTableView) -> None:
        """Take in the attempts not yet suspended. Windows counts suspensions, so each gets one."""
        from torc.runner.processes import trees

        leaders = {
            entry.token: entry.pid
            for entry in process_table.entries()
            if entry.suspendable and entry.token not in self._tokens
        }
        stopped = trees.suspend(leaders, trees.ProcessScan())
        self._stopped += stopped
        self._tokens.update(stopped.values())

    def lift(self) -> None:
        """Resume the processes that were suspended."""
        from torc.runner.processes import trees

        trees.resume(self._stopped)
