"""Stands in for a long list of which only a part will be read."""

from array import array
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain
from typing import Any, Generic, NamedTuple, TypeVar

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
    starts = array("q", accumulate(sizes, initial=0))

    def read(first: int, stop: int) -> Iterable[T]:
        while first < stop:
            part = bisect_right(starts, first) - 1
            yield from read_part(part)[first - starts[part] : stop - starts[part]]
            first = starts[part + 1]

    return Windowed(starts[-1], read)


def joined(head: Windowed[T], tail: Windowed[T]) -> Windowed[T]:
    """Return one list followed by another."""
    cut = head.total

    def read(first: int, stop: int) -> Iterable[T]:
        if first < cut:
            yield from head.read(first, min(stop, cut))
        if stop > cut:
            yield from tail.read(max(first - cut, 0), stop - cut)

    return Windowed(cut + tail.total, read)


def of_numbers(items: Iterable[tuple[int, ...]], width: int) -> Windowed[tuple[int, ...]]:
    """Keep tuples of `width` numbers in four bytes a number."""
    flat = array("i", chain.from_iterable(items))

    def read(first: int, stop: int) -> Iterable[tuple[int, ...]]:
        return zip(*[iter(flat[first * width : stop * width])] * width, strict=True)

    return Windowed(len(flat) // width, read)


def by_value(pairs: Iterable[tuple[T, Any]]) -> list[T]:
    """Sort items by the value that comes with each: None, then numbers, then the rest as text."""
    missing: list[T] = []
    numbers: tuple[list[T], list[Any]] = [], []
    texts: tuple[list[T], list[Any]] = [], []
    for item, value in pairs:
        if value is None:
            missing.append(item)
        else:
            is_number = isinstance(value, int | float)
            items, values = numbers if is_number else texts
            items.append(item)
            values.append(value if is_number else str(value))
    for items, values in (numbers, texts):
        missing += map(items.__getitem__, sorted(range(len(items)), key=values.__getitem__))
    return missing
