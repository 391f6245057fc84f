"""Defines errors that know their place in a user's file, which becomes a line in the report."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Self

from torc.model.errors import InvalidInput, suggestion

Place = tuple[str | int, ...]
"""The keys and positions that lead from the top of a tree to a value."""

_MOST_COMPARED = 20_000


class SpecError(InvalidInput):
    """A fault in a spec, table or settings file. Whoever read the file adds its name."""

    def __init__(
        self, cause: str, *place: str | int, line: int | None = None, first: Place | None = None
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.place: Place = place
        self.first = first
        """For something given twice, where it was first given."""
        self.file: str | None = None
        self.line = line
        self.is_pinned = False

    def pinned(self, *place: str | int) -> Self:
        """Set the whole place, for a fault that lies outside the entry being read."""
        self.place, self.is_pinned = place, True
        return self

    def __str__(self) -> str:
        if self.file:
            where = f"{self.file}:{self.line}" if self.line else self.file
        else:
            where = spell(self.place)
        return f"{where}: {self.cause}" if where else self.cause


def spell(place: Place) -> str:
    """A place as text, as in `jobs[3].labels`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in place)
    return "".join(steps).removeprefix(".")


def spell_count(count: int) -> str:
    """A count as text, even one with more digits than Python prints."""
    return f"{count:,}" if count <= 10**30 else "more than 10^30"


def placed(error: InvalidInput, *place: str | int) -> SpecError:
    """The error, as one about something inside `place`."""
    if not isinstance(error, SpecError):
        return SpecError(str(error), *place)
    if not error.is_pinned:
        error.place = place + error.place
    return error


@contextmanager
def at(*place: str | int) -> Iterator[None]:
    """Put any error about bad input that the block raises inside `place`."""
    try:
        yield
    except InvalidInput as error:
        raise placed(error, *place) from None


def unknown(kind: str, name: str, known: Iterable[str], *place: str | int) -> SpecError:
    """An error about a name that does not exist, with the nearest that does."""
    # Comparing with a million names would take a minute.
    near = list(known)
    if len(near) > _MOST_COMPARED:
        near.sort(key=lambda other: (other[:3] != name[:3]) + (other[-3:] != name[-3:]))
    hint = suggestion(name[:200], islice(near, _MOST_COMPARED))
    if not hint and 0 < len(near) <= 8:
        hint = f"; there {'is' if len(near) == 1 else 'are'} only {', '.join(map(repr, near))}"
    return SpecError(f"unknown {kind} {name!r}{hint}", *place)
