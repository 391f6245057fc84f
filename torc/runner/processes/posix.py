"""Starts and reaps processes on POSIX systems. Each job leads a session of its own."""

import errno
import math
import os
import resource
import select
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from torc.model.resources import MIB
from torc.runner.processes.direct_start import default_shell
from torc.runner.processes.interface import Exit, HostFault, Launch
from torc.runner.processes.newer import NewerProcesses
from torc.runner.processes.spawn import best_spawn

_JOBS_FAULTS = {
    errno.ENOENT,
    errno.ENOTDIR,
    errno.EACCES,
    errno.ELOOP,
    errno.ENAMETOOLONG,
    errno.ENOEXEC,
    errno.E2BIG,
}
"""What a bad folder, shell or environment causes. Any other error would fail every job."""
_LONGEST_ARGUMENT = 32_000
"""Linux takes 128 KiB, and a character has up to four bytes."""
_STRICT = "set -euo pipefail; "
"""On the command's own first line, so that line numbers in messages stay true."""
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class PosixProcesses:
    """Implements `Processes` with sessions, and with pidfds or else a thread for each job."""

    def __init__(self, temp_folder: Callable[[], str]) -> None:
        self._temp_folder = temp_folder
        self._shell = default_shell()
        self._null = os.open(os.devnull, os.O_RDONLY)
        self._spawn = best_spawn(self._null)
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._poll = select.poll()
        self._poll.register(self._wake_reader, select.POLLIN)
        self._pids_by_pidfd: dict[int, int] = {}
        self._receivers: dict[int, Callable[[bytes], None]] = {}
        self._reaped_by_threads: deque[Exit] = deque()
        self._own_peak = 0
        self._newer = NewerProcesses()
        self._running: set[int] = set()
        # Leave descriptors for log files and the broker, however many slots there are.
        self._most_pidfds = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2

    def start(self, launch: Launch) -> int:
        try:
            pid = self._start_directly(launch) or self._start_in_shell(launch)
        except OSError as error:
            shell_is_gone = error.filename == self._shell
            if error.errno not in _JOBS_FAULTS or (shell_is_gone and error.errno != errno.E2BIG):
                raise HostFault(f"cannot start processes: {error}") from error
            raise
        self._running.add(pid)
        self._watch(pid)
        return pid

    def wait(self, timeout: float) -> list[Exit]:
        exits = []
        for fd, _ in self._poll.poll(timeout * 1000):
            if fd in self._receivers:
                self._pass_on(fd)
            elif (pid := self._pids_by_pidfd.pop(fd, None)) is None:
                self._wake_reader.recv(4096)
            else:
                self._poll.unregister(fd)
                os.close(fd)
                exits.append(self._reap(pid))
        while self._reaped_by_threads:
            exits.append(self._reaped_by_threads.popleft())
        return exits

    def read(self, pipe: int, receive: Callable[[bytes], None]) -> None:
        self._receivers[pipe] = receive
        self._poll.register(pipe, select.POLLIN)

    def wake(self) -> None:
        with suppress(OSError):  # A wake-up is pending already, or the socket is closed.
            self._wake_writer.send(b"\0")

    def leftovers(self, pid: int, seconds: float) -> list[int]:
        if pid in self._running:
            return []  # The id was free to be given to another job, so its session is empty.
        found = self._members_of_session(pid, seconds)
        if not found and _has_group(pid):  # One may have forked and exited during the search.
            found = self._members_of_session(pid, math.inf)
        return [] if pid in found else found  # A leader that exists again leads a new session.

    def maybe_detached(self, pid: int, seconds: float) -> list[int]:
        sessions = {other: _session_of(other) for other in self._newer.since(pid, seconds)}
        return [
            other for other, leader in sessions.items() if leader and leader not in self._running
        ]

    def release(self, pid: int) -> None:
        """Does nothing, since nothing is kept of a process that has been reaped."""

    def disown(self, pid: int) -> None:
        """Does nothing, since nothing ties the leftovers to the runner."""

    def close(self) -> None:
        self._newer.close()
        for fd in (self._null, *self._pids_by_pidfd, *self._receivers):
            os.close(fd)
        self._wake_reader.close()
        self._wake_writer.close()

    def _pass_on(self, pipe: int) -> None:
        if data := os.read(pipe, 8192):
            self._receivers[pipe](data)
        else:
            del self._receivers[pipe]
            self._poll.unregister(pipe)
            os.close(pipe)

    def _start_directly(self, launch: Launch) -> int | None:
        if not (launch.direct and (found := launch.direct.resolve(launch.command))):
            return None
        launch.env["_"] = found[0]  # As bash sets it.
        try:
            return self._spawn(*found, launch)
        except OSError:
            return None  # The shell runs scripts without "#!", and words the errors.

    def _start_in_shell(self, launch: Launch) -> int:
        command = _STRICT + launch.command if launch.strict and not launch.shell else launch.command
        if len(command) > _LONGEST_ARGUMENT and not (launch.prefix or launch.shell):
            command = self._through_file(command)
        words = [*launch.prefix, launch.shell or self._shell, "-c", command]
        program = words[0]
        if "/" not in program:
            program = shutil.which(program, path=launch.env.get("PATH")) or f"/bin/{program}"
        return self._spawn(program, words, launch)

    def _through_file(self, command: str) -> str:
        """Save a long command in a file, and return a short command that runs it."""
        folder = self._temp_folder()
        try:
            with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                file.write(os.fsencode(command))
        except OSError as error:
            raise HostFault(f"cannot write to {folder}: {error.strerror}") from error
        path = shlex.quote(file.name)
        return f'eval "$(command -p cat {path} || echo exit 127; command -p rm {path})"'

    def _members_of_session(self, leader: int, seconds: float) -> list[int]:
        others = self._newer.since(leader, seconds)
        return [pid for pid in others if pid not in self._running and _session_of(pid) == leader]

    def _watch(self, pid: int) -> None:
        if hasattr(os, "pidfd_open") and len(self._pids_by_pidfd) < self._most_pidfds:
            try:
                fd = os.pidfd_open(pid)
            except OSError:  # An old kernel, or a sandbox.
                self._most_pidfds = 0
            else:
                self._pids_by_pidfd[fd] = pid
                self._poll.register(fd, select.POLLIN)
                return
        threading.Thread(target=self._reap_and_wake, args=(pid,), daemon=True).start()

    def _reap_and_wake(self, pid: int) -> None:
        self._reaped_by_threads.append(self._reap(pid))
        self.wake()

    def _reap(self, pid: int) -> Exit:
        _, status, usage = os.wait4(pid, 0)
        self._running.discard(pid)
        code = os.waitstatus_to_exitcode(status)
        return Exit(
            pid,
            code if code >= 0 else 128 - code,
            usage.ru_utime + usage.ru_stime,
            self._believable_peak(usage.ru_maxrss * _RSS_UNIT),
        )

    def _believable_peak(self, peak: int) -> int | None:
        """The peak if it is the job's own. The kernel starts a child's peak at its parent's."""
        if peak > self._own_peak:
            own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
            self._own_peak = own + 4 * MIB
        return peak if peak > self._own_peak else None


def _session_of(pid: int) -> int:
    """The id of a process's session, or 0 if there is no such process."""
    try:
        return os.getsid(pid)
    except OSError:
        return 0


def _has_group(pid: int) -> bool:
    try:
        os.killpg(pid, 0)
    except OSError:
        return False
    return True
