"""Checks of the values that callers pass."""

import operator
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import msgspec

from torc.model.errors import InvalidInput
from torc.model.graph import MAX_PRIORITY
from torc.model.labels import Labels, label_set
from torc.model.states import JobStatus

T = TypeVar("T")

Statuses = str | Iterable[str]
"""One status or several, as words or as `JobStatus`."""


def job_statuses(words: Statuses) -> set[JobStatus]:
    statuses = set()
    for word in (part for text in several(words) for part in text.split(",")):
        try:
            statuses.add(JobStatus(word.strip().lower().replace("cancelled", "canceled")))
        except ValueError:
            raise InvalidInput(f"{word!r} is not a status; use {', '.join(JobStatus)}") from None
    return statuses


def check_job(name: str, command: str, priority: int = 0) -> None:
    if not (isinstance(name, str) and name.strip()) or "\0" in name:
        raise InvalidInput("a name must be text that is not empty and has no NUL")
    if not (isinstance(command, str) and command.strip()) or "\0" in command:
        raise InvalidInput("a command must be text that is not empty and has no NUL")
    check_priority(priority)


def check_priority(priority: int) -> None:
    if type(priority) is not int or not 0 <= priority <= MAX_PRIORITY:
        raise InvalidInput(f"a priority is a whole number from 0 to {MAX_PRIORITY}")


def checked_labels(labels: Iterable[str]) -> Labels:
    listed = several(labels)
    for label in listed:
        if not isinstance(label, str):
            raise InvalidInput(f"a label must be text, not {label!r}")
    return label_set(listed)


def whole(what: str, value: int, least: int) -> int:
    if type(value) is not int or not least <= value < 2**31:
        raise InvalidInput(f"{what} must be a whole number of at least {least}, not {value!r}")
    return value


def several(values: Iterable[Any]) -> list[Any]:
    """One name or path stands for itself, not for its letters."""
    return [values] if isinstance(values, str | os.PathLike) else list(values)


def as_stored(value: T, noun: str) -> T:
    """The value as it will be read back. One with a field of the wrong type could never be."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value), type=type(value))
    except (msgspec.MsgspecError, TypeError, UnicodeError) as error:
        raise InvalidInput(f"not a valid {noun}: {error}") from None


def window(items: Iterable[T], offset: int, limit: int | None) -> Iterator[T]:
    if min(offset, limit or 0) < 0:
        raise InvalidInput("offset and limit cannot be negative")
    stop = sys.maxsize if limit is None else offset + limit
    return islice(items, min(offset, sys.maxsize), min(stop, sys.maxsize))


def checked_id(value: int, noun: str) -> int:
    """NumPy's integers pass; names, paths and whole records do not."""
    try:
        return operator.index(value)
    except TypeError:
        given = repr(value) if isinstance(value, str) else f"a {type(value).__name__}"
        raise InvalidInput(
            f"a {noun} is given by its id, which is an int, not by {given}"
        ) from None
