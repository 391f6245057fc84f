"""Keeps the records that scripts store through the original's API, and that torc does not use."""

from contextlib import suppress
from typing import Any, Literal

from torc.model.errors import NotFound
from torc.model.records import Row
from torc.services.plain_json import plain_json
from torc.services.views import Record
from torc.store import Store, Table
from torc.store.layout.columns import Column
from torc.store.workflows.changes import Change

Kind = Literal["compute_nodes", "local_schedulers", "slurm_stats"]

_NUMBERED_WITH = {"compute_nodes": "runners", "local_schedulers": "schedulers"}
"""These kinds share their ids with another, so that neither is ever taken for the other."""


class Notes:
    """The records of one kind, each with its `id` and `workflow_id`."""

    def __init__(self, store: Store, kind: Kind) -> None:
        self._store = store
        self._noun = kind.replace("_", " ").removesuffix("s")
        self._table: Table[dict[str, Any]] = Table(store.broker, kind, self._noun, dict)
        self._ids = Column(store.broker, _NUMBERED_WITH.get(kind, kind), self._noun)

    def add(self, workflow_id: int, fields: Record) -> Record:
        """Add a record to a workflow, and return it."""
        self._store.workflows.get(workflow_id)
        value, new_id = plain_json(fields, f"the {self._noun}"), self._ids.reserve_ids(1)
        while True:
            change = Change(self._store.broker, workflow_id)
            [row] = self._table.stage(change, workflow_id, new_id, [value])
            if change.commit():
                return _record(row)

    def get(self, note_id: int) -> Record:
        """Return a record, or raise NotFound."""
        return _record(self._table.get(note_id))

    def find(self, note_id: int) -> Record | None:
        """Return a record, if there is one with this id."""
        with suppress(NotFound):
            return self.get(note_id)
        return None

    def all(self, workflow_id: int) -> list[Record]:
        """List a workflow's records."""
        return list(map(_record, self._rows(workflow_id)))

    def update(self, note_id: int, fields: Record) -> Record:
        """Change these fields of a record, and return it."""
        old = self._table.get(note_id)
        new = old._replace(value=old.value | plain_json(fields, f"the {self._noun}"))
        self._table.update([new])
        return _record(new)

    def delete(self, note_id: int) -> Record:
        """Delete a record, and return it."""
        row = self._table.get(note_id)
        self._table.delete([row])
        return _record(row)

    def delete_all(self, workflow_id: int) -> int:
        """Delete a workflow's records, and return their number."""
        rows = self._rows(workflow_id)
        self._table.delete(rows)
        return len(rows)

    def _rows(self, workflow_id: int) -> list[Row[Record]]:
        return self._table.all(self._store.workflows.get(workflow_id).id)


def _record(row: Row[Record]) -> Record:
    return row.value | {"id": row.id, "workflow_id": row.workflow_id}
