"""Finds the jobs, files or user data of a spec by name or pattern."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self

from torc.model.errors import suggestion
from torc.parsing.errors import SpecError, placed, unknown
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.patterns import search_all, searcher
from torc.spec.sweeps.templates import PLACEHOLDER

MAX_LINKS = 50_000_000

Indexes = tuple[int, ...]
"""Sorted, without duplicates."""


class Sets:
    """Unions of indexes. Equal large ones are one object, which the store keeps once."""

    _LARGE = 8

    def __init__(self) -> None:
        self._unions: dict[tuple[object, ...], tuple[Indexes, Sequence[Indexes]]] = {}
        self._canonical: dict[Indexes, Indexes] = {}
        self._links = 0

    def of(self, indexes: Iterable[int]) -> Indexes:
        """Return indexes as a sorted set, which is shared if it is large."""
        result = tuple(sorted(set(indexes)))
        if len(result) <= self._LARGE:
            return result
        self._links += len(result)
        if self._links > MAX_LINKS:
            raise SpecError(
                f"the spec needs more than {MAX_LINKS:,} separate links; where many jobs wait for "
                "nearly the same jobs, let them wait for one job that waits for the common ones"
            )
        return self._canonical.setdefault(result, result)

    def union(self, parts: Sequence[Indexes]) -> Indexes:
        """The union of some sets, computed once for the same large parts."""
        parts = [part for part in parts if part]
        if len(parts) < 2:
            return parts[0] if parts else ()
        if sum(map(len, parts)) <= self._LARGE:
            return self.of(chain.from_iterable(parts))
        key = tuple(id(part) if len(part) > self._LARGE else part for part in parts)
        if key not in self._unions:
            # The parts are kept, so that their ids stay theirs.
            self._unions[key] = self.of(chain.from_iterable(parts)), parts
        return self._unions[key][0]


class NameIndex:
    """Finds the indexes of one kind of thing by name or pattern."""

    def __init__(
        self, kind: str, names: list[str], sets: Sets, indexes: Sequence[int] | None = None
    ) -> None:
        """Without `indexes`, a name's index is its position in `names`."""
        self.kind, self.names, self._sets, self._indexes = kind, names, sets, indexes
        self._matches: dict[str, Indexes] = {}
        self._searched: dict[str, int] = {}
        """How many of the names each pattern has been tried on."""

    @classmethod
    def of_blocks(cls, kind: str, blocks: Sequence[Block[Any]], sets: Sets) -> Self:
        """Index a section of a spec, whose names must differ."""
        index = cls(kind, list(chain.from_iterable(each.column("name") for each in blocks)), sets)
        distinct = set(index.names)
        if "" in distinct and blocks[0].section != "user_data":
            place = place_of(blocks, index.names.index(""))
            raise SpecError(f"the name of a {kind} is empty after expansion", *place, "name")
        if len(distinct) < len(index.names):
            index._refuse_duplicates(blocks)
        return index

    @cached_property
    def index_of(self) -> dict[str, int]:
        """The index of each name. One that several have, as stored records may, is left out."""
        found = dict(zip(self.names, self._indexes or range(len(self.names)), strict=True))
        if len(found) < len(self.names):
            return {name: found[name] for name, count in Counter(self.names).items() if count == 1}
        return found

    def add(self, name: str) -> int:
        """Give a new name the next index, and return that."""
        index = self.index_of[name] = len(self.names)
        self.names.append(name)
        return index

    def prepare(self, patterns: Iterable[str]) -> None:
        """Search for all the patterns that `select` will get, which is quicker than one by one."""
        size = len(self.names)
        if wanted := {pattern for pattern in patterns if self._searched.get(pattern) != size}:
            start = min(self._searched.get(pattern, 0) for pattern in wanted)
            indexes = (self._indexes or range(size))[start:]
            for pattern, found in search_all(wanted, self.names[start:]):
                new = self._sets.of(map(indexes.__getitem__, found))
                self._matches[pattern] = self._sets.union([self._matches.get(pattern, ()), new])
                self._searched[pattern] = size

    def select(
        self, keys: tuple[str, str], names: Sequence[str], patterns: Sequence[str]
    ) -> Indexes:
        """Return the indexes that names and patterns select. `keys` name both lists in errors."""
        try:
            if len(names) == 1:
                named: Indexes = (self.index_of[names[0]],)
            else:
                named = self._sets.of(map(self.index_of.__getitem__, names)) if names else ()
        except KeyError as missing:
            name = missing.args[0]
            raise placed(self._unknown(str(name), keys[1]), keys[0], names.index(name)) from None
        if not patterns:
            return named
        self.prepare(patterns)
        for position, pattern in enumerate(patterns):
            if not self._matches[pattern]:
                raise SpecError(self._why_no_match(pattern), keys[1], position)
        return self._sets.union([named, *map(self._matches.__getitem__, patterns)])

    def _unknown(self, name: str, patterns_key: str) -> SpecError:
        if name in self.names:
            return SpecError(f"the {self.kind} name {name!r} is not unique here; give an id")
        if "*" in name or PLACEHOLDER.search(name):
            # The nearest name would be one of the many that are meant.
            stem = re.escape(re.split(r"\.?\*|\{", name.lstrip("^"))[0])
            advice = f"to name several, put a pattern such as '^{stem}' in {patterns_key!r}"
        elif self.kind == "file" and not suggestion(name[:200], self.names[:1000]):
            advice = "give it a name and a path under 'files' at the top of the spec"
        else:
            return unknown(self.kind, name, self.names)
        return SpecError(f"unknown {self.kind} {name!r}; {advice}")

    def _why_no_match(self, pattern: str) -> str:
        try:
            searcher(pattern)
        except SpecError as error:
            return error.cause
        return f"the pattern '{pattern}' matches no {self.kind}"

    def _refuse_duplicates(self, blocks: Sequence[Block[Any]]) -> None:
        seen: dict[str, int] = {}
        for index, name in enumerate(self.names):
            if name and seen.setdefault(name, index) != index:
                first, again = place_of(blocks, seen[name]), place_of(blocks, index)
                cause = f"duplicate {self.kind} name {name!r}"
                if first != again:
                    raise SpecError(cause, *again, "name", first=(*first, "name"))
                grid = next(b.grid for b in blocks if isinstance(b, Swept) and b.place(0) == first)
                parameters = ", ".join(grid.names)
                if unfilled := PLACEHOLDER.search(name):
                    cause += f": {unfilled[0]} is not one of its parameters ({parameters})"
                else:
                    cause += (
                        f" after expansion; it must differ for each combination of {parameters}"
                    )
                raise SpecError(cause, *again, "name")
