"""Cuts an edit of a whole workflow into the short steps that lua/lib/edits.lua applies."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from torc.model.value import Value
from torc.store.layout.columns import Column
from torc.store.layout.keys import PAGE_ROWS

T = TypeVar("T")

_BYTES_PER_STEP = 200_000
_BYTES_PER_UNIT = 500


class Step(Value, frozen=True):
    """What one script does at least. Its parts are applied in this order."""

    cost: int
    """In the units of a script's budget."""
    commands: Sequence[Sequence[Any]] = ()
    added: tuple[int, int, dict[str, int]] | None = None
    """The first index and the number of the jobs that `commands` add, and how many of them have
    each profile."""
    rewritten: Sequence[tuple[int, str]] = ()
    removed: Sequence[int] = ()


def in_parts(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[tuple[list[T], int]]:
    """Cut items into lists that are small enough for a step, each with its cost."""
    part: list[T] = []
    size = 0
    for item in items:
        part.append(item)
        size += size_of(item)
        if len(part) == PAGE_ROWS or size > _BYTES_PER_STEP:
            yield part, len(part) + size // _BYTES_PER_UNIT
            part, size = [], 0
    if part:
        yield part, len(part) + size // _BYTES_PER_UNIT


def calling(commands: Iterable[Sequence[Any]]) -> Iterator[Step]:
    """Make the steps that run Redis commands, of which each ends in its longest argument."""
    for part, cost in in_parts(commands, lambda command: len(command[-1])):
        yield Step(cost, part)


def replacing(column: Column, workflow_id: int, rows: Mapping[int, bytes]) -> Iterator[Step]:
    """Make the steps that replace rows, by index, of a column other than the jobs."""
    return calling(
        ("LSET", column.page_key(workflow_id, index), index % PAGE_ROWS, row.decode())
        for index, row in rows.items()
    )


def appending(
    column: Column, workflow_id: int, first: int, rows: Iterable[bytes]
) -> Iterator[Step]:
    """Make the steps that add rows to a column which has `first` of them."""
    for part, cost in in_parts(map(bytes.decode, rows), len):
        yield Step(cost, push_commands(column, workflow_id, first, part))
        first += len(part)


def push_commands(column: Column, workflow_id: int, first: int, rows: list[str]) -> list[Any]:
    """Make the commands that add up to a page of rows to a column which has `first` of them."""
    room = PAGE_ROWS - first % PAGE_ROWS
    pages = ((first, rows[:room]), (first + room, rows[room:]))
    return [
        *(("RPUSH", column.page_key(workflow_id, at), *texts) for at, texts in pages if texts),
        ("HSET", column.sizes_key(workflow_id), column.name, first + len(rows)),
    ]
