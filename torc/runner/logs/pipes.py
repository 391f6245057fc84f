"""Carries a job's output to its log files through pipes, on POSIX systems.

`> /dev/stderr` opens the log anew, and so empties it. A pipe cannot be emptied, which matters where
the output decides the job's result. `cat` does the copying, so that it outlives a dead runner.
"""

import os
import select
import subprocess
import threading
from contextlib import suppress

from torc.runner.processes.interface import HostFault

# It outlasts a scheduler's warning, and after a failed write keeps the job from blocking.
_COPY = "trap '' HUP INT TERM USR1 USR2; command -p cat || { command -p cat >/dev/null; exit 1; }"
_DETACHED_SECONDS = 1


class LogPipe:
    """A pipe, and the process that copies from it to one log file."""

    def __init__(self, reader: int, log: int) -> None:
        """Start copying. The pipe's `reader` is closed by `close`, and `log` by the caller."""
        self._reader = reader
        self._copier = subprocess.Popen(
            ["/bin/sh", "-c", _COPY],
            stdin=reader,
            stdout=log,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={},
            start_new_session=True,
        )

    def finish(self) -> bool:
        """Wait until the output of a job that has ended is in the log. False if some was lost."""
        poll = select.poll()
        poll.register(self._reader, select.POLLHUP)
        has_writers = not poll.poll(0)  # A process that the job detached may keep it for ever.
        with suppress(subprocess.TimeoutExpired):
            self._copier.wait(_DETACHED_SECONDS if has_writers else None)
        return not self._copier.returncode

    def close(self) -> None:
        """Let go of the pipe. The copying goes on for as long as anything writes to it."""
        os.close(self._reader)
        if self._copier.poll() is None:
            threading.Thread(target=self._copier.wait, daemon=True).start()


def pipe_into(log: int) -> LogPipe:
    """Put a pipe in the place of an open log file, under the same descriptor."""
    try:
        reader, writer = os.pipe()
        try:
            pipe = LogPipe(reader, log)
            os.dup2(writer, log, inheritable=False)
        except OSError:
            os.close(reader)
            raise
        finally:
            os.close(writer)
    except OSError as error:
        raise HostFault(f"cannot start processes: {error}") from error
    return pipe
