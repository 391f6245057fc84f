"""Remembers the order of a workflow's lists, so that only the first page has to scan them."""

import threading
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, TypeVar

from torc.services.checks import checked_id
from torc.store import Store
from torc.store.workflows.versions import read_version
from torc.util.garbage import no_collection

T = TypeVar("T")

_MOST_LISTS = 32


class _Entry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.version: Hashable = None
        self.value: Any = None


class ListCache:
    """The most recently used lists of one namespace. It never returns one that is out of date."""

    def __init__(self) -> None:
        self._entry: Callable[..., _Entry] = lru_cache(_MOST_LISTS)(lambda *key: _Entry())

    def get(
        self,
        store: Store,
        workflow_id: int,
        query: Hashable,
        scan: Callable[[], T],
        *,
        follows_progress: bool,
    ) -> T:
        """Return what `scan` finds for a query, calling it only if the workflow has changed.

        Unless the list `follows_progress`, it outlasts the changes of the jobs' states.
        """
        checked_id(workflow_id, "workflow")
        entry = self._entry(workflow_id, query, follows_progress)
        # The version is read first, so a change during the scan leads to another scan.
        version = read_version(store.broker, workflow_id, with_progress=follows_progress)
        with entry.lock:
            if entry.version != version:
                with no_collection():
                    entry.value, entry.version = scan(), version
            found: T = entry.value
        return found
