"""Ends an embedded server which no command could stop any more. It runs as a script.

It runs in the server's folder, beside the server, and exits when the server does. It kills the
server once the folder is deleted. It stops a standalone server whose commands were all killed.
Its arguments are file names, and its stdin is a pipe that only the server keeps open.
"""

import errno
import fcntl
import os
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

POLL_SECONDS = 0.5
UNUSED_SECONDS = 10
"""Long enough for the watchdog of a killed runner to report its jobs."""


def guard(pid_file: Path, life_lock: Path, users_lock: Path, wanted: Path) -> None:
    """Watch the server until it has ended."""
    inode, is_standalone = inode_of(life_lock), is_in_use(users_lock)
    pid_reader = os.open(pid_file, os.O_RDONLY)  # This can still be read once the file is deleted.
    if os.fork():  # The command that starts the server does not wait for this.
        return
    pid, used_at = 0, time.monotonic()
    while not select.select([sys.stdin], [], [], POLL_SECONDS)[0]:
        with suppress(OSError, ValueError):
            pid = pid or int(os.pread(pid_reader, 32, 0))
            if inode_of(life_lock) != inode:
                # A clean exit would remove the socket, which may be a new server's by now.
                os.kill(pid, signal.SIGKILL)
                return
            if not is_standalone or is_in_use(users_lock):
                used_at = time.monotonic()
            elif time.monotonic() > used_at + UNUSED_SECONDS:
                wanted.unlink(missing_ok=True)
                os.kill(pid, signal.SIGTERM)
                return


def inode_of(path: Path) -> int | None:
    """A file's inode number, or None if it was deleted, here or on another host."""
    try:
        return path.stat().st_ino
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ESTALE):
            return None
        raise


def is_in_use(lock: Path) -> bool:
    """Whether any process has a share of a lock."""
    try:
        with lock.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


if __name__ == "__main__":
    guard(*map(Path, sys.argv[1:]))
