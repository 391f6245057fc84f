"""Holds what the readers of specs and settings share as they turn text into plain values."""

from collections.abc import Iterable

from torc.parsing.errors import Place, SpecError

MAX_DEPTH = 64
TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"


def given_twice(key: str | int, first_line: int, line: int) -> SpecError:
    """The error for a key that one mapping has twice."""
    return SpecError(f"{key!r} is given twice, on line {first_line} and line {line}", line=line)


def refuse_repeated_keys(lines: Iterable[tuple[Place, int]]) -> None:
    """Raise SpecError if a place occurs on two lines."""
    seen: dict[Place, int] = {}
    for place, line in lines:
        if place in seen:
            raise given_twice(place[-1], seen[place], line)
        seen[place] = line
