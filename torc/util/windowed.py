"""Stands in for a long list of which only a part will be read."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

T = TypeVar("T")
U = TypeVar("U")


class Windowed(NamedTuple, Generic[T]):
    """A list that knows its length, and reads the items from one place up to another."""

    total: int
    read: Callable[[int, int], Iterable[T]]

    def mapped(self, convert: Callable[[list[T]], Iterable[U]]) -> "Windowed[U]":
        """Return a list whose windows are what `convert` makes of this one's."""
        return Windowed(self.total, lambda first, stop: convert(list(self.read(first, stop))))


def of_list(items: Iterable[T]) -> Windowed[T]:
    """Read all items now, for a list whose length cannot be known otherwise."""
    listed = list(items)
    return Windowed(len(listed), lambda first, stop: listed[first:stop])


def of_parts(sizes: Iterable[int], read_part: Callable[[int], Sequence[T]]) -> Windowed[T]:
    """Join parts of known sizes, each of which is read only if a window reaches into it."""
    starts = list(accumulate(sizes, initial=0))

    def read(first: int, stop: int) -> Iterable[T]:
        while first < stop:
            part = bisect_right(starts, first) - 1
            yield from read_part(part)[first - starts[part] : stop - starts[part]]
            first = starts[part + 1]

    return Windowed(starts[-1], read)
