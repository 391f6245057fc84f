"""Holds a runner's end of one worker process: its pipes, and the files that it prints to."""

import ntpath
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import msgspec

from torc.model.calls import Python
from torc.runner.jobs.attempt import Attempt
from torc.runner.logs.files import LogPaths
from torc.runner.workers.messages import GREETING, LENGTH, Reply

_PIPE_BYTES = 4096 if sys.platform == "win32" else 8192
"""What an empty pipe is sure to take without blocking."""
_decode_reply = msgspec.msgpack.Decoder(Reply).decode


def worker_command(python: Python, *, once: bool) -> str:
    """Return the command that starts a worker: with the client's Python, if this machine has it."""
    is_native = bool(ntpath.splitdrive(python.executable)[0]) == (sys.platform == "win32")
    is_here = is_native and os.access(python.executable, os.X_OK)
    program = python.executable if is_here else sys.executable
    # -u keeps what a call printed before it crashed. -P keeps the job's folder from hiding torc.
    words = [program, "-u", "-P", "-m", "torc.runner.workers.program", *["--once"] * once]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


class Worker:
    """One worker process, which serves only calls with the same `key`."""

    def __init__(
        self, key: object, gpus: list[str], requests: int, on_reply: Callable[["Worker"], None]
    ) -> None:
        """`requests` is the descriptor of the pipe to its input. A `key` of None is used once."""
        self.key = key
        self.gpus = gpus
        self.pid = 0
        self.attempt: Attempt | None = None
        """The attempt that it serves, until that has been released."""
        self.reply: Reply | None = None
        self.has_answered = False
        """Whether the runner has been told that its attempt has ended."""
        self.has_exited = False
        self.function: bytes | None = None
        """The shared function that it was last sent."""
        self.calls = 0
        self.cpu_seconds = 0.0
        self.idle_since = 0.0
        self.suspects: frozenset[int] = frozenset()
        """The processes that its last failed call might have detached, as of `suspected_at`."""
        self.suspected_at = 0.0
        self.spare_logs: LogPaths | None = None
        """The files that it prints to, while they belong to no attempt."""
        self.own_logs: LogPaths = (None, None)
        """What the spare logs become if its attempt needs them."""
        self._requests: int | None = requests
        self._on_reply = on_reply
        self._received = b""
        self._has_greeted = False

    def send(self, message: bytes) -> None:
        """Write to its input without blocking. Raises OSError if it is known to have died."""
        assert self._requests is not None
        if len(message) <= _PIPE_BYTES:
            os.write(self._requests, message)
        else:
            arguments = os.dup(self._requests), message
            threading.Thread(target=_write_all, args=arguments, daemon=True).start()

    def receive(self, data: bytes) -> None:
        """Take a piece of its output."""
        data = self._received + data
        if not self._has_greeted:
            _, greeting, rest = data.partition(GREETING)
            self._has_greeted = bool(greeting)
            data = rest if greeting else data[-len(GREETING) :]
        size = LENGTH.size
        if (
            self._has_greeted
            and len(data) >= size
            and len(data) - size >= LENGTH.unpack_from(data)[0]
        ):
            self.reply, data = _decode_reply(data[size:-1]), b""
            self._on_reply(self)
        self._received = data

    def dismiss(self) -> None:
        """Close its input, at which it ends as soon as it makes no call."""
        if self._requests is not None:
            os.close(self._requests)
            self._requests = None


def _write_all(descriptor: int, message: bytes) -> None:
    with suppress(OSError), open(descriptor, "wb") as pipe:
        pipe.write(message)
