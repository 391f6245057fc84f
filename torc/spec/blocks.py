"""Holds entries as columns, so that no Python code runs per job for what jobs have in common.

A block is either one parameterized entry or a run of plain ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from operator import attrgetter
from typing import Any, Generic, TypeVar

from torc.model.errors import InvalidInput
from torc.parsing.conform import Record
from torc.parsing.errors import Place, at, placed
from torc.spec.schema import Expandable
from torc.spec.sweeps.grid import Grid

Entry = TypeVar("Entry", bound=Expandable)
Row_co = TypeVar("Row_co", bound=Record, covariant=True)
T = TypeVar("T")


class Block(ABC, Generic[Row_co]):
    """Consecutive rows of one section, read a field at a time."""

    def __init__(self, section: str, position: int, entries: Sequence[Row_co], size: int) -> None:
        self.section = section
        self.position = position
        """Of its first entry in the section."""
        self.entries = entries
        self.size = size

    @abstractmethod
    def place(self, row: int) -> Place:
        """Where the entry stands that made a row."""

    @abstractmethod
    def varying(self, field: str) -> list[Any] | None:
        """The field of each row, or None if it is the first entry's in all of them."""

    def column(self, field: str) -> list[Any]:
        """The field of each row."""
        return self.varying(field) or [getattr(self.entries[0], field)] * self.size

    def uses(self, *fields: str) -> bool:
        """Whether any entry sets one of these fields."""
        return any(any(map(attrgetter(field), self.entries)) for field in fields)

    def derive(self, function: Callable[..., T], *fields: str) -> list[T]:
        """The function of each row's fields. Rows with equal fields share one call and result."""
        columns = {field: column for field in fields if (column := self.varying(field))}
        arguments = [getattr(self.entries[0], field) for field in fields]
        if not columns:
            with at(*self.place(0)):
                return [function(*arguments)] * self.size
        try:
            keys, row_of = _distinct_rows(list(columns.values()))
        except TypeError:  # Mappings have no hash.
            keys, row_of = _distinct_rows([list(map(repr, each)) for each in columns.values()])
        distinct = (
            map(columns[field].__getitem__, row_of.values()) if field in columns else repeat(same)
            for field, same in zip(fields, arguments, strict=True)
        )
        results: list[T] = []
        try:
            results.extend(map(function, *distinct))
        except InvalidInput as error:
            raise placed(error, *self.place(keys.index(list(row_of)[len(results)]))) from None
        if len(results) == self.size:
            return results
        return list(map(dict(zip(row_of, results, strict=True)).__getitem__, keys))

    def each(self, results: Iterator[T]) -> list[T]:
        """Collect one result for each row, placing an error at the row that raised it."""
        collected: list[T] = []
        try:
            collected.extend(results)
        except InvalidInput as error:
            raise placed(error, *self.place(len(collected))) from None
        return collected


class Listed(Block[Row_co]):
    """A run of entries without parameters, one row each."""

    def place(self, row: int) -> Place:
        return self.section, self.position + row

    def varying(self, field: str) -> list[Any] | None:
        column = list(map(attrgetter(field), self.entries))
        if field != "data" and column[-1] == column[0] and column.count(column[0]) == self.size:
            return None
        return column


class Swept(Block[Entry]):
    """One parameterized entry, with a row for each combination of its values."""

    def __init__(self, section: str, position: int, entry: Entry, grid: Grid) -> None:
        super().__init__(section, position, [entry], grid.size)
        self.grid = grid

    def place(self, row: int) -> Place:
        return self.section, self.position

    def varying(self, field: str) -> list[Any] | None:
        with at(self.section, self.position, field):
            return self.grid.vary(getattr(self.entries[0], field))


def _distinct_rows(columns: list[list[Any]]) -> tuple[list[Any], dict[Any, int]]:
    """Return a key for each row, and for each distinct key one row that has it."""
    keys = list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]
    return keys, dict(zip(keys, range(len(keys)), strict=True))


def place_of(blocks: Sequence[Block[Any]], index: int) -> Place:
    """Where the entry stands that made one of the rows of consecutive blocks."""
    for block in blocks:
        if index < block.size:
            return block.place(index)
        index -= block.size
    raise IndexError(index)
