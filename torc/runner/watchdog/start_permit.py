"""Keeps the file without which no job starts. The watchdog removes it when the lease lapses.

A runner can freeze between checking its lease and starting a job, and wake when the job has gone to
another. The new process opens this file before it runs anything, and so fails in that case.
"""

import os
from contextlib import suppress


def path_in(temp_folder: str) -> str:
    """The permit's path in a runner's temporary folder."""
    return os.path.join(temp_folder, "start_permit")


def grant(temp_folder: str) -> None:
    """Make the permit. Only the thread that starts jobs may, and it must check the lease next."""
    os.close(os.open(path_in(temp_folder), os.O_RDONLY | os.O_CREAT, 0o600))


def revoke(temp_folder: str) -> None:
    """Remove the permit, if it is there."""
    with suppress(OSError):
        os.unlink(path_in(temp_folder))
