"""Keeps a server from looking at the files that its callers name."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_hidden = ContextVar("hidden", default=False)


@contextmanager
def hiding_files() -> Iterator[None]:
    """Hide every workflow's folder and declared files from this thread, inside this block."""
    earlier = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(earlier)


def are_files_hidden() -> bool:
    """Tell whether the thread is within `hiding_files`."""
    return _hidden.get()
