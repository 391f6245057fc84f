"""Functions that workers and `ProcessPoolExecutor` can import without importing pytest."""

import os
import time
from pathlib import Path


def add(a, b=1):
    return a + b


def same(value):
    return value


def fail(error):
    raise error


def hold(folder, name="held"):
    """Say that it has started, and wait for the file `go`."""
    Path(folder, name).write_text(str(os.getpid()))
    while not Path(folder, "go").exists():
        time.sleep(0.005)
    return name


def touch(path):
    Path(path).touch()


def variables(*names):
    return [os.environ.get(name) for name in names]
