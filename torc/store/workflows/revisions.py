"""Collects an edit of a whole workflow, of any size, and commits it whole or not at all."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar

import msgspec

from torc.model.errors import TorcError
from torc.model.records import Row
from torc.store.connection.broker import Broker, Refused, nonce
from torc.store.jobs.reading import JobReader
from torc.store.jobs.revised import RevisedJobs
from torc.store.layout.columns import Column, Span
from torc.store.layout.edit_steps import Step, appending, calling, replacing
from torc.store.layout.keys import PAGE_ROWS, Key
from torc.store.layout.ranges import range_texts
from torc.store.layout.rows import encode
from torc.store.layout.state_codes import StateCode
from torc.store.maintenance import finish_workflow_maintenance
from torc.store.workflows.changes import Change, Forgotten, Raced
from torc.store.workflows.creation import SETTINGS
from torc.store.workflows.documents import Documents
from torc.store.workflows.lifecycle import Workflows
from torc.store.workflows.spec_rows import SPEC_ROWS, SpecRows
from torc.store.workflows.tables import Table, table_rows
from torc.util.garbage import no_collection

T = TypeVar("T")

_BYTES_PER_CALL, _STEPS_PER_CALL = 2_000_000, 1000
_TURN_POLL_SECONDS = 0.1


class Revision:
    """A workflow as it stands now, and the edit that is to be made to it.

    The commit fails if anyone else has changed the workflow's contents since this was made.
    """

    def __init__(self, broker: Broker, workflow_id: int, tables: Iterable[Table[Any]]) -> None:
        """Read a workflow with these tables. Raises Raced if it changes meanwhile."""
        self._broker, self._id = broker, workflow_id
        workflows = Workflows(broker)
        if workflows.get(workflow_id).is_changing:
            finish_workflow_maintenance(broker, workflow_id)
        self._read = {SETTINGS: Documents(broker).raw(workflow_id, SETTINGS)}
        self.workflow = workflows.get(workflow_id)
        self.states = JobReader(broker).states(workflow_id)
        self.jobs = RevisedJobs(broker, workflow_id, self.states)
        self._tables = {
            each: (each.all(workflow_id), each.column.size(workflow_id)) for each in tables
        }
        if (
            self.workflow.is_changing
            or workflows.get(workflow_id).revision != self.workflow.revision
        ):
            raise Raced(f"workflow {workflow_id} was changed by someone else")
        self._author = nonce()
        self._documents: dict[str, bytes | None] = {}
        self._replaced: dict[Column, dict[int, bytes]] = {}
        self._added: dict[Column, tuple[int, Sequence[Any]]] = {}

    def table(self, table: Table[T]) -> tuple[list[Row[T]], int]:
        """Return a table's rows, and their number with the deleted ones."""
        return self._tables[table]

    def spec_rows(self) -> SpecRows:
        """Say which rows came from the spec. Without a record, those that were stored first did."""
        if recorded := self.document(SPEC_ROWS, SpecRows):
            return recorded
        texts = self._broker.call("LRANGE", self._broker.key(Key.SPANS, self._id), 0, -1)
        firsts = (span for span in map(Span.read, texts) if span.first == 0)
        return SpecRows({span.column: [(0, span.length - 1)] for span in firsts})

    @property
    def has_changes(self) -> bool:
        """Whether any job or row of a table is to change."""
        return bool(self.jobs.has_changes or self._added or any(self._replaced.values()))

    def document(self, name: str, kind: type[T]) -> T | None:
        """Read a document, or return None if there is none."""
        if name not in self._read:
            self._read[name] = Documents(self._broker).raw(self._id, name)
        text = self._read[name]
        return None if text is None else msgspec.json.decode(text, type=kind)

    def set_document(self, name: str, value: Any) -> None:
        """Replace a document, which must still be as `document` read it. None is no document."""
        self.document(name, object)
        if (text := None if value is None else encode(value)) != self._read[name]:
            self._documents[name] = text

    def set_rows(self, table: Table[T], rows: Mapping[int, tuple[int, T] | None]) -> None:
        """Give the rows at these positions their id and a new value, or delete them for None."""
        texts = self._replaced.setdefault(table.column, {})
        texts |= {position: encode(row) for position, row in rows.items()}

    def add_rows(self, table: Table[T], first: int, values: Sequence[T]) -> None:
        """Add values to a table that has `first` rows."""
        if values:
            self._added[table.column] = first, values

    @no_collection()
    def commit(self, reset: Iterable[int], *, despite_running: bool) -> None:
        """Make the edit, and make the `reset` jobs uninitialized with it.

        Raises Raced, with nothing changed, if the workflow has to be read again. That includes
        finding a running job, unless the edit is to be made `despite_running`.
        """
        selection = self._selection(reset)
        if not (selection or self.has_changes or self._documents):
            return
        change = Change(self._broker, self._id)
        for name, text in self._documents.items():
            change.swap(name, self._read[name], text)
        steps = chain(self._table_steps(change), self.jobs.steps(change.spans))
        is_made = False
        try:
            staged = self._stage(chain(steps, self._selecting(selection)))
            change.staged_edit = {
                "author": self._author,
                "steps": staged,
                "revision": self.workflow.revision,
                "plan": "edit reset arm" if selection else "edit arm",
                "despite_running": despite_running,
            }
            is_made = change.commit()
        except (Refused, Forgotten):
            pass
        finally:
            if not is_made:
                self._discard()
        if not is_made:
            raise Raced(f"workflow {self._id} was changed by someone else")
        finish_workflow_maintenance(self._broker, self._id)

    def _table_steps(self, change: Change) -> Iterator[Step]:
        for column, texts in self._replaced.items():
            yield from replacing(column, self._id, texts)
        for column, (first, values) in self._added.items():
            first_id = column.reserve_ids(len(values))
            change.spans.append(Span(self._id, column.name, first, first_id, len(values)))
            yield from appending(column, self._id, first, table_rows(first_id, values))

    def _selection(self, reset: Iterable[int]) -> list[str]:
        """A reset lifts a cancel, so it takes in the jobs that the cancel is still stopping."""
        chosen = set(reset)
        if chosen and self.workflow.is_canceled:
            chosen.update(self.states.with_codes(StateCode.STOPPING))
        return range_texts(sorted(chosen), PAGE_ROWS, 50) if chosen else []

    def _selecting(self, selection: list[str]) -> Iterator[Step]:
        key = self._broker.key(Key.SELECTION, self._id)
        return calling(("RPUSH", key, ranges) for ranges in selection)

    def _stage(self, steps: Iterable[Step]) -> int:
        """Upload the steps, and return their number."""
        staged, size, batch = 0, 0, list[bytes]()
        for text in map(encode, steps):
            if batch and (size + len(text) > _BYTES_PER_CALL or len(batch) == _STEPS_PER_CALL):
                self._upload(staged, batch)
                staged, size, batch = staged + len(batch), 0, []
            batch.append(text)
            size += len(text)
        if batch:
            self._upload(staged, batch)
        return staged + len(batch)

    def _upload(self, first: int, steps: list[bytes]) -> None:
        args = {"workflow": self._id, "author": self._author, "revision": self.workflow.revision}
        while True:
            try:
                self._broker.run("stage_edit", args | {"first": first}, steps)
                return
            except Refused as refusal:
                if refusal.code != "taken":
                    raise
            time.sleep(_TURN_POLL_SECONDS)

    def _discard(self) -> None:
        """Drop the staged steps. If that fails too, their deadline has them removed."""
        with suppress(TorcError), self._broker.without_retries():
            self._upload(0, [])
