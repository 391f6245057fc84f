"""Takes file locks that a child process can inherit, and that end with their last holder."""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from torc.model.errors import BrokerError, BrokerUnavailable


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    """Poll until `condition` holds, and return whether it did within `seconds`."""
    start = time.monotonic()
    while not condition():
        waited = time.monotonic() - start
        if waited >= seconds:
            return False
        time.sleep(min(0.002 + waited / 20, 0.1))
    return True


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    """Lock an open file without waiting, and return whether that succeeded."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        raise BrokerError(
            f"cannot lock {file.name}: {error.strerror}; set TORC_HOME to a folder on a "
            "filesystem that has file locks"
        ) from None
    return True


@contextmanager
def locked(path: Path, seconds: float, *, shared: bool = False) -> Iterator[IO[bytes]]:
    """Hold a lock. It is never unlocked, only closed, so a child that has the file keeps it."""
    with path.open("a+b") as file:
        if not wait_for(lambda: try_lock(file, shared=shared), seconds):
            raise BrokerUnavailable(f"another torc command has held {path} for {seconds:g} s")
        yield file


def is_held(path: Path) -> bool:
    """Whether some process has an exclusive lock on a file."""
    try:
        with path.open("rb") as file:
            return not try_lock(file, shared=True)
    except FileNotFoundError:
        return False
