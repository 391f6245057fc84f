"""Remembers the order of a workflow's lists, so that only the first page has to scan them."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeVar

from torc.services.checks import checked_id
from torc.store import Store
from torc.store.workflows.events import START
from torc.store.workflows.versions import read_version
from torc.util.garbage import no_collection
from torc.util.windowed import Windowed, of_numbers, of_parts

T = TypeVar("T")

Key = tuple[int, ...]
"""Names an item of a list. It starts with the index of the item's job."""

_MOST_LISTS = 32
_JOBS_PER_PART = 1024


class _Entry:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.version: Hashable = None
        self.value: Any = None


class _ByJob:
    """A list in the order of its jobs, kept in parts so that few are made anew for a change."""

    def __init__(self, width: int) -> None:
        self.lock = threading.Lock()
        self.cursor = START
        self.whole: Windowed[Key] = Windowed(0, lambda first, stop: ())
        self._width = width
        self._parts: dict[int, Windowed[Key]] = {}

    def replace(self, moved: set[int] | None, found: Iterable[Key]) -> None:
        """Put the keys that were found in the place of those of the `moved` jobs, or of all."""
        by_part = groupby(found, lambda key: key[0] // _JOBS_PER_PART)
        if moved is None:
            parts = {part: of_numbers(keys, self._width) for part, keys in by_part}
        else:
            parts, new = dict(self._parts), {part: list(keys) for part, keys in by_part}
            for part in {index // _JOBS_PER_PART for index in moved}:
                kept = (key for key in _all(parts.get(part)) if key[0] not in moved)
                parts[part] = of_numbers(sorted([*kept, *new.get(part, ())]), self._width)
        ordered = [parts[part] for part in sorted(parts)]
        self._parts = parts
        self.whole = of_parts((each.total for each in ordered), lambda at: _all(ordered[at]))


def _all(keys: Windowed[Key] | None) -> list[Key]:
    return list(keys.read(0, keys.total)) if keys else []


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

    def by_job(
        self,
        store: Store,
        workflow_id: int,
        query: Hashable,
        scan: Callable[[Sequence[int] | None], Iterable[Key]],
        width: int,
    ) -> Windowed[Key]:
        """Return a list whose items each follow the progress of one job, in the order of the jobs.

        `scan` finds the keys of the jobs at some indexes, or of all. While the workflow is not
        edited, its events say which jobs to scan again.
        """
        kept = self.get(store, workflow_id, query, lambda: _ByJob(width), follows_progress=False)
        with kept.lock:
            since = store.events.moved_since(workflow_id, kept.cursor)
            moved, cursor = since or (None, store.events.cursor(workflow_id))
            if moved is None or moved:
                kept.replace(moved, scan(sorted(moved) if moved else None))
            kept.cursor = cursor
            return kept.whole
