"""Reads columns: a workflow's numbered rows (jobs, gates, files and so on), and their ids."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from torc.model.errors import NotFound
from torc.store.connection.broker import Broker, Command
from torc.store.layout.keys import PAGE_ROWS, Key

_PAGES_PER_CALL = 16


class Span(NamedTuple):
    """Consecutive rows with consecutive ids."""

    workflow_id: int
    column: str
    first: int
    first_id: int
    length: int

    def __str__(self) -> str:
        return " ".join(map(str, self))

    @classmethod
    def read(cls, text: bytes) -> "Span":
        """Parse a span as it is stored."""
        workflow, column, first, first_id, length = text.decode().split()
        return cls(int(workflow), column, int(first), int(first_id), int(length))


class Ids:
    """Maps the index of a row to its id, as `ids[index]`."""

    def __init__(self, spans: list[Span]) -> None:
        self._spans = spans
        self._firsts = [span.first for span in spans]

    def __getitem__(self, index: int) -> int:
        span = self._spans[bisect_right(self._firsts, index) - 1]
        return span.first_id + index - span.first


class Column:
    """Reads one column of any workflow. `noun` names a row in messages."""

    def __init__(self, broker: Broker, name: str, noun: str) -> None:
        self._broker = broker
        self.name = name
        self.noun = noun

    def size(self, workflow_id: int) -> int:
        """Count a workflow's rows, deleted ones included."""
        return int(self._broker.call("HGET", self.sizes_key(workflow_id), self.name) or 0)

    def sizes_key(self, workflow_id: int) -> str:
        """The key of the hash that has the column's size under its name."""
        return self._broker.key(Key.SIZES, workflow_id)

    def page_key(self, workflow_id: int, index: int) -> str:
        """The key of the list that has the row at `index`."""
        return self._broker.key(Key.PAGE, workflow_id, self.name, index // PAGE_ROWS)

    def scan(self, workflow_id: int) -> Iterator[bytes]:
        """Yield all of a workflow's rows in order, a few pages at a time."""
        size, step = self.size(workflow_id), PAGE_ROWS * _PAGES_PER_CALL
        for first in range(0, size, step):
            yield from self.read(workflow_id, range(first, min(first + step, size))).values()

    def read(self, workflow_id: int, indexes: Sequence[int]) -> dict[int, bytes]:
        """Read the rows at these sorted indexes, leaving out any that do not exist."""
        pages = [list(page) for _, page in groupby(indexes, lambda index: index // PAGE_ROWS)]
        commands: list[Command] = [
            ("LRANGE", self.page_key(workflow_id, on[0]), on[0] % PAGE_ROWS, on[-1] % PAGE_ROWS)
            for on in pages
        ]
        return {
            index: rows[index - on[0]]
            for on, rows in zip(pages, self._broker.calls(commands), strict=True)
            for index in on
            if index - on[0] < len(rows)
        }

    def reserve_ids(self, count: int) -> int:
        """Reserve `count` new ids, and return the first. A replay only skips some."""
        first_id: int = self._broker.run(
            "reserve_ids", {"kind": self.name, "count": count, "server": self._broker.server_id}
        )
        return first_id

    def ids(self, workflow_id: int) -> Ids:
        """Read the mapping from a workflow's indexes to their ids."""
        texts = self._broker.call("LRANGE", self._broker.key(Key.SPANS, workflow_id), 0, -1)
        return Ids([span for span in map(Span.read, texts) if span.column == self.name])

    def locate(self, row_id: int) -> tuple[int, int]:
        """The workflow and index of an id."""
        key = self._broker.key(Key.IDS, self.name)
        for text in self._broker.call("ZREVRANGEBYSCORE", key, row_id, 0, "LIMIT", 0, 1):
            span = Span.read(text)
            if row_id < span.first_id + span.length:
                return span.workflow_id, span.first + row_id - span.first_id
        raise self.missing(row_id)

    def missing(self, row_id: int) -> NotFound:
        """The error for an id that names no row."""
        return NotFound(f"there is no {self.noun} {row_id}")
