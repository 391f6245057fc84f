"""Waits for the work that a command left running, and ends what is merely idle.

Bash exits without waiting for `> >(gzip > file)` or `work &`, and killing those would cut their
files short. An idle `server &` would never end, though. So torc watches what the processes do.
"""

import math
import os
import select
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress

import psutil

from torc.runner.processes import trees
from torc.util.text import first_few

IDLE_SECONDS: float = 5
"""Leftovers that have neither worked nor written anything for this long are ended."""
TRICKLE_SECONDS: float = 30
"""So are those that have only written a little for this long, as a monitoring loop does."""
_GRACE_SECONDS = 5
_WORKING_SHARE_OF_A_CORE = 0.05
_WORKING_BYTES_PER_SECOND = 8192
_BUSY_STATES = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) if psutil.LINUX else ()
"""Other systems call every process running that is not suspended."""


class Leftovers:
    """The processes that outlive one command. Times are seconds on any one steady clock."""

    def __init__(self, find: Callable[[], list[int]], now: float, *, failed: bool) -> None:
        """`find` lists them. The work of a command that has `failed` gets only a short time."""
        self.killed: list[str] = []
        """The programs of those that had to be ended."""
        self.open_files: set[str] = set()
        """The files that they had open for writing at that moment."""
        self.since = now
        self._find = find
        self._alive: list[psutil.Process] = []
        self._give_up_at = now + IDLE_SECONDS if failed else math.inf
        self._kill_at = math.inf
        self._looked_at = self._worked_at = self._wrote_at = self._window_start = now
        self._counters: dict[psutil.Process, tuple[float, int]] = {}
        self._window_cpu_seconds = self._window_bytes = self._window_busy_seconds = 0.0

    def __str__(self) -> str:
        return first_few(programs_of(self._alive))

    def have_ended(self, now: float) -> bool:
        """Look at them again, signal them if it is time to, and return whether all are gone."""
        self._alive = trees.alive(self._find())
        if now >= self._kill_at:
            # A process that we may not kill, such as one under sudo, is not waited for.
            return not trees.tell(self._alive, psutil.Process.kill)
        if self._alive and self._kill_at == math.inf:
            self._measure(now)
            idle_at = max(self._worked_at, self._wrote_at) + IDLE_SECONDS
            if now >= min(idle_at, self._worked_at + TRICKLE_SECONDS, self._give_up_at):
                self.killed = programs_of(self._alive)
                self.open_files = _files_being_written(self._alive)
                trees.tell(self._alive, psutil.Process.terminate)
                self._kill_at = now + _GRACE_SECONDS
        return not self._alive

    def note(self, except_files: Iterable[str]) -> str | None:
        """A line that names the processes which had to be ended, and their unfinished files."""
        if not self.killed:
            return None
        files = sorted(self.open_files - set(map(os.path.realpath, except_files)))
        unfinished = f"; still open for writing: {first_few(files)}" if files else ""
        return f"killed what the command left running: {first_few(self.killed)}{unfinished}"

    def _measure(self, now: float) -> None:
        """Note whether they have written at all, and whether the last moments count as work."""
        before, self._counters = self._counters, {}
        is_busy = False
        for process in self._alive:
            with suppress(psutil.Error, OSError):
                is_busy = is_busy or process.status() in _BUSY_STATES or _has_unread_input(process)
                cpu_seconds, written = self._counters[process] = _counters(process)
                cpu_before, written_before = before.get(process, (0, 0))
                self._window_cpu_seconds += cpu_seconds - cpu_before
                self._window_bytes += written - written_before
                if written > written_before:
                    self._wrote_at = now
        self._window_busy_seconds += (now - self._looked_at) * is_busy
        self._looked_at = now
        if (length := now - self._window_start) >= IDLE_SECONDS / 2:
            if (
                self._window_cpu_seconds > _WORKING_SHARE_OF_A_CORE * length
                or self._window_bytes > _WORKING_BYTES_PER_SECOND * length
                or self._window_busy_seconds > length / 2
            ):
                self._worked_at = now
            self._window_start = now
            self._window_cpu_seconds = self._window_bytes = self._window_busy_seconds = 0


def programs_of(processes: Iterable[psutil.Process]) -> list[str]:
    """Name each process's program, in backticks. Its arguments may hold a secret."""
    return list(map(_program_of, processes))


def _program_of(process: psutil.Process) -> str:
    try:
        return f"`{process.name()}`"
    except (psutil.Error, OSError):
        return f"process {process.pid}"


def _counters(process: psutil.Process) -> tuple[float, int]:
    """CPU seconds and bytes written so far. Not every system tells the second."""
    cpu_seconds, written = sum(process.cpu_times()[:4]), 0
    with suppress(AttributeError, psutil.AccessDenied):
        io = process.io_counters()
        written = getattr(io, "write_chars", io.write_bytes)
    return cpu_seconds, written


def _has_unread_input(process: psutil.Process) -> bool:
    """Whether data waits in the pipe that it reads, as for `> >(sleep 60; cat > file)`."""
    path = f"/proc/{process.pid}/fd/0"
    with suppress(OSError):
        if stat.S_ISFIFO(os.stat(path).st_mode):
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
                poll = select.poll()
                poll.register(pipe, select.POLLIN)
                return any(events & select.POLLIN for _, events in poll.poll(0))
    return False


def _files_being_written(processes: Iterable[psutil.Process]) -> set[str]:
    """Only Linux tells which of a process's files are open for writing."""
    paths: set[str] = set()
    for process in processes if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            paths.update(file.path for file in process.open_files() if file.mode != "r")
    return paths
