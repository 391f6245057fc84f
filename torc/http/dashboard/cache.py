"""Shares costly reads between requests, so that more viewers are no more load on the broker."""

import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

_KEPT_PER_COST = 20
_LONGEST_SECONDS = 15
_MOST_ENTRIES = 16


@dataclass
class _Entry:
    lock: threading.Lock = field(default_factory=threading.Lock)
    value: Any = None
    expires_at: float = 0


class ReadCache:
    """Keeps a value in proportion to the time that it took: a cheap one is always fresh."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable, read: Callable[[], T], seconds: float | None = None) -> T:
        """Return a cached value, or `read` it. Give `seconds` if a change would change the key."""
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, _Entry())
            if len(self._entries) > _MOST_ENTRIES:
                del self._entries[next(iter(self._entries))]
        with entry.lock:
            if (began := time.monotonic()) >= entry.expires_at:
                entry.value = read()
                cost = time.monotonic() - began
                entry.expires_at = began + (seconds or min(_KEPT_PER_COST * cost, _LONGEST_SECONDS))
            value: T = entry.value
            return value

    def clear(self) -> None:
        """Forget every value."""
        with self._lock:
            self._entries.clear()
