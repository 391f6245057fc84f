"""Reads and atomically changes documents: named JSON values of a workflow or a namespace."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from torc.store.connection.broker import Broker
from torc.store.layout.hashes import scan_hash
from torc.store.layout.keys import Key
from torc.store.layout.rows import encode
from torc.store.workflows.changes import Change, Raced

T = TypeVar("T")

NAMESPACE = 0
"""In place of a workflow id."""


class Documents:
    """The documents of a namespace and of its workflows."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker

    def raw(self, workflow_id: int, name: str) -> bytes | None:
        """Read a document's JSON text, or None if there is no such document."""
        text: bytes | None = self._broker.call(
            "HGET", self._broker.key(Key.DOCUMENTS, workflow_id), name
        )
        return text

    def get(self, workflow_id: int, name: str, kind: type[T]) -> T | None:
        """Read a document as a value of `kind`, or None if there is no such document."""
        text = self.raw(workflow_id, name)
        return None if text is None else msgspec.json.decode(text, type=kind)

    def all(self, workflow_id: int, prefix: str, kind: type[T]) -> dict[str, T]:
        """The documents whose names start with `prefix`, which holds no glob characters."""
        key = self._broker.key(Key.DOCUMENTS, workflow_id)
        texts = scan_hash(self._broker, key, f"{prefix}*", step=500)
        return {name.decode(): msgspec.json.decode(text, type=kind) for name, text in texts.items()}

    def update(
        self, workflow_id: int, name: str, kind: type[T], change: Callable[[T | None], T | None]
    ) -> T | None:
        """Store what `change` makes of the document, and return it. None is no document.

        `change` is called again whenever someone else got there first.
        """
        while True:
            old = self.raw(workflow_id, name)
            value = change(None if old is None else msgspec.json.decode(old, type=kind))
            if self.swap(workflow_id, name, old, value):
                return value

    def swap(
        self,
        workflow_id: int,
        name: str,
        old: bytes | None,
        value: Any,
        event: tuple[str, dict[str, str]] | None = None,
    ) -> bool:
        """Store `value` if the document's `raw` text is still `old`. One of two callers wins.

        The winner's `event`, a kind with its data, is logged for the namespace.
        """
        new = None if value is None else encode(value)
        if new == old:
            return True
        change = Change(self._broker, workflow_id)
        change.swap(name, old, new)
        change.event = event
        with suppress(Raced):
            return change.commit()
        return False
