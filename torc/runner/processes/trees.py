"""Finds and signals every process of a job.

A process belongs to an attempt if it is in the session that the attempt leads, carries its token
in the environment, or descends from one that belongs. The token is what finds a daemon that called
`setsid` and whose parent has gone.
"""

import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Mapping
from contextlib import suppress

import psutil

from torc.runner.watchdog.process_table import TOKEN_VARIABLE

Leaders = Mapping[str, int]
"""The id of each attempt's first process, or 0 if that is not known, by token."""


class ProcessScan:
    """Finds the processes of attempts. A later scan looks only at processes that are new."""

    def __init__(self) -> None:
        self._members: dict[int, tuple[str, psutil.Process]] = {}
        self._unrelated: set[int] = set()

    def take(
        self, leaders: Leaders, only: Container[str] | None = None
    ) -> dict[str, list[psutil.Process]]:
        """The live processes of each attempt that has any, or `only` of some attempts."""
        if not leaders:
            return {}
        wanted = leaders if only is None else only
        pids = set(psutil.pids())
        self._unrelated &= pids
        self._members = {pid: member for pid, member in self._members.items() if pid in pids}
        sessions = {pid: token for token, pid in leaders.items() if pid}
        trees = defaultdict(list)
        for pid in pids:
            with suppress(psutil.Error, OSError):
                in_session = sessions.get(_session_of(pid))
                if in_session and in_session not in wanted:
                    continue
                if (self._owner(pid, leaders, sessions) or "") in wanted:
                    token, process = self._members[pid]
                    if _is_alive(process):
                        trees[token].append(process)
        return dict(trees)

    def forget_unrelated(self) -> None:
        """Look at every process anew, as is needed when more attempts are asked about."""
        self._unrelated.clear()

    def _owner(self, pid: int, leaders: Leaders, sessions: dict[int, str]) -> str | None:
        if pid in self._members:
            known, process = self._members[pid]
            # Its id may have been reused, and a worker serves one attempt after another.
            if process.is_running() and sessions.get(_session_of(pid), known) == known:
                return known
            del self._members[pid]
        token = sessions.get(_session_of(pid))
        if token is None and pid in self._unrelated:
            return None
        self._unrelated.add(pid)
        process = psutil.Process(pid)
        token = token or token_of(process)
        if token not in leaders:
            parent = process.parent()
            token = self._owner(parent.pid, leaders, sessions) if parent else None
        if token:
            self._members[pid] = token, process
        return token


def token_of(process: psutil.Process) -> str | None:
    """The token of an attempt in a process's environment, if that can be read."""
    with suppress(psutil.Error, OSError):
        return process.environ().get(TOKEN_VARIABLE)
    return None


def alive(pids: Iterable[int]) -> list[psutil.Process]:
    """The processes with these ids that still run. The ids of threads are left out."""
    found = []
    for pid in pids:
        with suppress(psutil.Error, OSError):
            if psutil.pid_exists(pid) and _is_alive(process := psutil.Process(pid)):
                found.append(process)
    return found


def _session_of(pid: int) -> int:
    return os.getsid(pid) if hasattr(os, "getsid") else pid


def _is_alive(process: psutil.Process) -> bool:
    # A process whose first thread has exited looks like a zombie while the others run on.
    return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1


def tell(
    processes: Iterable[psutil.Process], order: Callable[[psutil.Process], None]
) -> list[psutil.Process]:
    """Give each process the order, and return those that took it."""
    told = []
    for process in processes:
        with suppress(psutil.Error, OSError):
            order(process)
            told.append(process)
    return told


def suspend(leaders: Leaders, scan: ProcessScan) -> dict[psutil.Process, str]:
    """Stop whole trees, including what they start meanwhile. Returns each process's token."""
    stopped: dict[psutil.Process, str] = {}
    while fresh := {
        process: token
        for token, tree in scan.take(leaders).items()
        for process in tree
        if process not in stopped
    }:
        tell(fresh, psutil.Process.suspend)
        stopped |= fresh
    return stopped


def suspended(leaders: Leaders) -> list[psutil.Process]:
    """The processes of these attempts that are suspended now."""
    found = []
    for tree in ProcessScan().take(leaders).values():
        for process in tree:
            with suppress(psutil.Error, OSError):
                if process.status() == psutil.STATUS_STOPPED:
                    found.append(process)
    return found


def resume(processes: Iterable[psutil.Process]) -> None:
    """Let suspended processes run again."""
    tell(processes, psutil.Process.resume)


def kill(leaders: Leaders, scan: ProcessScan) -> set[str]:
    """Kill whole trees, and return the tokens of those that had anything left to kill.

    They are stopped first, so that no parent dies before its newest child has been seen.
    """
    stopped = suspend(leaders, scan)
    return {stopped[process] for process in tell(stopped, psutil.Process.kill)}


def terminate_and_wait(leaders: Leaders, timeout: float) -> None:
    """Ask whole trees to end, and wait for at most `timeout` seconds until they have."""
    scan = ProcessScan()
    deadline = time.monotonic() + timeout
    for tree in scan.take(leaders).values():
        resume(tell(tree, psutil.Process.terminate))
    while scan.take(leaders) and time.monotonic() < deadline:
        time.sleep(0.05)


def kill_and_wait(leaders: Leaders, timeout: float = math.inf) -> None:
    """Kill whole trees, and wait for at most `timeout` seconds until they are gone."""
    scan = ProcessScan()
    deadline = time.monotonic() + timeout
    while kill(leaders, scan) and time.monotonic() < deadline:
        time.sleep(0.02)
