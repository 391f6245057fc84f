"""Checks the values that callers pass."""

import operator
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from torc.model.errors import InvalidInput
from torc.model.labels import Labels, label_set
from torc.model.states import JobStatus

T = TypeVar("T")

Statuses = str | Iterable[str]
"""One status or several, as words or as `JobStatus`."""


def job_statuses(words: Statuses) -> set[JobStatus]:
    """Parse statuses, which may be separated by commas."""
    statuses = set()
    for word in (part for text in several(words) for part in text.split(",")):
        try:
            statuses.add(JobStatus(word.strip().lower().replace("cancelled", "canceled")))
        except ValueError:
            raise InvalidInput(f"{word!r} is not a status; use {', '.join(JobStatus)}") from None
    return statuses


def checked_labels(labels: Iterable[str]) -> Labels:
    """Return labels as a canonical set, refusing any that is not valid."""
    listed = several(labels)
    for label in listed:
        if not isinstance(label, str):
            raise InvalidInput(f"a label must be text, not {label!r}")
    return label_set(listed)


def whole(what: str, value: int, least: int) -> int:
    """Return a value if it is a whole number of at least `least`."""
    if type(value) is not int or not least <= value < 2**31:
        raise InvalidInput(f"{what} must be a whole number of at least {least}, not {value!r}")
    return value


def several(values: Iterable[Any]) -> list[Any]:
    """Return values as a list, in which one name or path stands for itself, not its letters."""
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def as_stored(value: T, noun: str) -> T:
    """Return a value as it will be read back, refusing one with a field of the wrong type."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value), type=type(value))
    except (msgspec.MsgspecError, TypeError, UnicodeError) as error:
        raise InvalidInput(f"not a valid {noun}: {error}") from None


def window(items: Iterable[T], offset: int, limit: int | None) -> Iterator[T]:
    """Skip `offset` items, and yield at most `limit`."""
    if min(offset, limit or 0) < 0:
        raise InvalidInput("offset and limit cannot be negative")
    stop = sys.maxsize if limit is None else offset + limit
    return islice(items, min(offset, sys.maxsize), min(stop, sys.maxsize))


def checked_id(value: int, noun: str) -> int:
    """Return an id as an int. NumPy's integers pass; names, paths and whole records do not."""
    try:
        return operator.index(value)
    except TypeError:
        given = repr(value) if isinstance(value, str) else f"a {type(value).__name__}"
        raise InvalidInput(
            f"a {noun} is given by its id, which is an int, not by {given}"
        ) from None


def is_id(text: str) -> bool:
    """Whether text that may be an id or a name is an id."""
    return text.isascii() and text.isdigit() and len(text) < 100
