"""Splits a stream of items into lists of a bounded length."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of at most `size` items. An item is not read before its list is asked for."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
