"""What the readers of specs and settings have in common: text becomes a tree of plain values."""

from collections.abc import Iterable

from torc.model.errors import InvalidInput

Place = tuple[str | int, ...]
"""The keys and positions that lead from the top of a tree to a value."""

MAX_DEPTH = 64
TOO_DEEP = f"values are nested more than {MAX_DEPTH} levels deep"


class Unreadable(InvalidInput):
    """A text that does not parse. Whoever read it adds the file's name."""

    def __init__(self, cause: str, line: int) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause, self.line = cause, line


def given_twice(key: str | int, first_line: int, line: int) -> Unreadable:
    return Unreadable(f"{key!r} is given twice, on line {first_line} and line {line}", line)


def refuse_repeated_keys(lines: Iterable[tuple[Place, int]]) -> None:
    seen: dict[Place, int] = {}
    for place, line in lines:
        if place in seen:
            raise given_twice(place[-1], seen[place], line)
        seen[place] = line
