"""Keeps Python's garbage collector off large graphs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_OBJECTS = 100_000


@contextmanager
def no_collection() -> Iterator[None]:
    """Pause the collector, which would double the time of building millions of live objects."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                # This makes them old at once. They would otherwise be visited in each generation.
                gc.freeze()
                gc.unfreeze()
            gc.enable()
