"""Starts and reaps processes on POSIX systems. Each job leads a session of its own."""

import errno
import os
import resource
import select
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections import deque
from contextlib import suppress

from torc.model.resources import MIB
from torc.runner.processes.direct_start import default_shell
from torc.runner.processes.interface import Exit, HostFault, Launch
from torc.runner.processes.leftovers import Leftovers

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
# Python ignores SIGPIPE, which jobs must not. Naming all saves the C library asking about each.
_CATCHABLE = tuple(map(int, signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}))
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


class PosixProcesses:
    def __init__(self, scratch: str) -> None:
        self._scratch = scratch
        self._shell = default_shell()
        self._null = os.open(os.devnull, os.O_RDONLY)
        self._fixed_actions = [
            (os.POSIX_SPAWN_DUP2, self._null, 0),
            *((os.POSIX_SPAWN_CLOSE, fd) for fd in _inheritable_descriptors()),
        ]
        self._wake_reader, self._wake_writer = socket.socketpair()
        self._wake_writer.setblocking(False)
        self._poll = select.poll()
        self._poll.register(self._wake_reader, select.POLLIN)
        self._pids_by_pidfd: dict[int, int] = {}
        self._reaped_by_threads: deque[Exit] = deque()
        self._own_peak = 0
        self._leftovers = Leftovers()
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
        self._watch(pid)
        return pid

    def wait(self, timeout: float) -> list[Exit]:
        if self._leftovers.sessions:
            self._leftovers.sweep()
        exits = []
        for fd, _ in self._poll.poll(timeout * 1000):
            pid = self._pids_by_pidfd.pop(fd, None)
            if pid is None:
                self._wake_reader.recv(4096)
            else:
                self._poll.unregister(fd)
                os.close(fd)
                exits.append(self._reap(pid))
        while self._reaped_by_threads:
            exits.append(self._reaped_by_threads.popleft())
        return exits

    def wake(self) -> None:
        with suppress(OSError):  # Already ringing, or closed.
            self._wake_writer.send(b"\0")

    def release(self, pid: int) -> None:
        self._leftovers.add(pid)
        try:
            os.killpg(pid, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            return

    def disown(self, pid: int) -> None:
        """Nothing ties them to the runner."""

    def close(self) -> None:
        self._leftovers.sweep(at_once=True)
        for fd in (self._null, *self._pids_by_pidfd):
            os.close(fd)
        self._wake_reader.close()
        self._wake_writer.close()

    def _start_directly(self, launch: Launch) -> int | None:
        if not (launch.direct and (found := launch.direct.resolve(launch.command))):
            return None
        launch.env["_"] = found[0]  # As bash sets it.
        try:
            return self._spawn(*found, launch)
        except OSError:
            return None  # The shell runs scripts without "#!", and words the errors.

    def _start_in_shell(self, launch: Launch) -> int:
        command = launch.command
        if len(command) > _LONGEST_ARGUMENT and not (launch.prefix or launch.shell):
            command = self._through_file(command)
        words = [*launch.prefix, launch.shell or self._shell, "-c", command]
        program = words[0]
        if "/" not in program:
            program = shutil.which(program, path=launch.env.get("PATH")) or f"/bin/{program}"
        return self._spawn(program, words, launch)

    def _through_file(self, command: str) -> str:
        """A short command that runs a long one."""
        try:
            with tempfile.NamedTemporaryFile(dir=self._scratch, delete=False) as file:
                file.write(os.fsencode(command))
        except OSError as error:
            raise HostFault(f"cannot write to {self._scratch}: {error.strerror}") from error
        path = shlex.quote(file.name)
        return f'eval "$(command -p cat {path} || echo exit 127; command -p rm {path})"'

    def _spawn(self, program: str, words: list[str], launch: Launch) -> int:
        if launch.cwd is None:
            # Half the cost of Popen, but it cannot change directory.
            return os.posix_spawn(
                program,
                words,
                launch.env,
                file_actions=[
                    (os.POSIX_SPAWN_DUP2, launch.stdout, 1),
                    (os.POSIX_SPAWN_DUP2, launch.stderr, 2),
                    *self._fixed_actions,
                ],
                setsid=True,
                setsigdef=_CATCHABLE,
            )
        child = subprocess.Popen(
            words,
            executable=program,
            env=launch.env,
            cwd=launch.cwd,
            stdin=self._null,
            stdout=launch.stdout,
            stderr=launch.stderr,
            start_new_session=True,
        )
        child.returncode = 0  # Or Popen would reap it, and its resource usage would be lost.
        return child.pid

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
        code = os.waitstatus_to_exitcode(status)
        return Exit(
            pid,
            code if code >= 0 else 128 - code,
            usage.ru_utime + usage.ru_stime,
            self._believable_peak(usage.ru_maxrss * _RSS_UNIT),
        )

    def _believable_peak(self, peak: int) -> int | None:
        """A child's peak starts at its parent's, so only a larger one is the job's own."""
        if peak > self._own_peak:
            own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _RSS_UNIT
            self._own_peak = own + 4 * MIB
        return peak if peak > self._own_peak else None


def _inheritable_descriptors() -> list[int]:
    """What the runner was itself given beyond the standard three. Jobs must not hold them open."""
    found = []
    # posix_spawn refuses to name one that is over the limit, which may have been lowered since.
    limit = os.sysconf("SC_OPEN_MAX")
    for fd in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            if 2 < fd < limit and os.get_inheritable(fd):
                found.append(fd)
    return found
