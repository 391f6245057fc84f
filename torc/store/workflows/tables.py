"""Stores a workflow's files, user data, requirements, handlers, schedulers and actions."""

from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

import msgspec

from torc.model.records import Row
from torc.store.connection.broker import Broker
from torc.store.layout.columns import Column, Span
from torc.store.layout.keys import PAGE_ROWS
from torc.store.layout.rows import encode, encode_lines
from torc.store.workflows.change_counts import run_counted
from torc.store.workflows.changes import Change
from torc.util.batches import batches

T = TypeVar("T")


class Table(Generic[T]):
    """Reads and changes one kind of row in any workflow.

    Jobs have copies of requirements: after changing one here, edit their profiles too.
    """

    def __init__(self, broker: Broker, name: str, noun: str, kind: type[T]) -> None:
        self._broker = broker
        self.column = Column(broker, name, noun)
        self._kind: Any = kind

    def all(self, workflow_id: int) -> list[Row[T]]:
        """Read all of a workflow's rows, leaving out deleted ones."""
        return self._decode(workflow_id, enumerate(self.column.scan(workflow_id)))

    def read(self, workflow_id: int, positions: Iterable[int]) -> list[Row[T]]:
        """Read the rows at these positions, in order, leaving out deleted ones."""
        rows = self.column.read(workflow_id, sorted(set(positions)))
        return self._decode(workflow_id, rows.items())

    def get(self, row_id: int) -> Row[T]:
        """Read one row by its id, or raise NotFound."""
        workflow_id, position = self.column.locate(row_id)
        for row in self.read(workflow_id, [position]):
            return row
        raise self.column.missing(row_id)

    def add(self, workflow_id: int, values: Sequence[T]) -> list[Row[T]]:
        """Add rows to a workflow in one step, and return them with their ids."""
        first_id = self.column.reserve_ids(len(values))
        while True:
            change = Change(self._broker, workflow_id)
            rows = self.stage(change, workflow_id, first_id, values)
            if change.commit():
                return rows

    def stage(
        self, change: Change, workflow_id: int, first_id: int, values: Sequence[T]
    ) -> list[Row[T]]:
        """Add rows as part of a larger change."""
        if not values:
            return []
        first = self.column.size(workflow_id)
        change.push(self.column.name, first, table_rows(first_id, values))
        change.spans.append(Span(workflow_id, self.column.name, first, first_id, len(values)))
        return [
            Row(first_id + at, workflow_id, first + at, value) for at, value in enumerate(values)
        ]

    def update(self, rows: Sequence[Row[T]]) -> None:
        """Replace rows of one workflow, as made by `row._replace(value=...)`."""
        self._write(rows, [encode((row.id, row.value)) for row in rows])

    def delete(self, rows: Sequence[Row[T]]) -> None:
        """Delete rows of one workflow. The others keep their positions."""
        self._write(rows, [b"null"] * len(rows))

    def _write(self, rows: Sequence[Row[T]], texts: list[bytes]) -> None:
        commands = [
            (
                "LSET",
                self.column.page_key(row.workflow_id, row.position),
                row.position % PAGE_ROWS,
                text.decode(),
            )
            for row, text in zip(rows, texts, strict=True)
        ]
        for batch in batches(commands, 1000):
            args = {"workflow": rows[0].workflow_id, "commands": batch}
            run_counted(self._broker, "write", args | {"column": self.column.name})

    def _decode(self, workflow_id: int, texts: Iterable[tuple[int, bytes]]) -> list[Row[T]]:
        pair: Any = tuple
        decode = msgspec.json.Decoder(pair[int, self._kind] | None).decode
        new: Any = tuple.__new__  # Twice as quick as calling `Row`.
        return [
            new(Row, (stored[0], workflow_id, position, stored[1]))
            for position, text in texts
            if (stored := decode(text))
        ]


def table_rows(first_id: int, values: Sequence[Any]) -> list[bytes]:
    """Encode values as rows with consecutive ids."""
    return encode_lines(list(enumerate(values, first_id)))
