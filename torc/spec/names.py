"""The jobs, files or user data of a spec, found by name or pattern."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from torc.model.errors import suggestion
from torc.parsing.errors import SpecError, placed, unknown
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.templates import PLACEHOLDER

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
    def __init__(self, kind: str, blocks: Sequence[Block[Any]], sets: Sets) -> None:
        self.kind, self._sets = kind, sets
        self.names: list[str] = list(chain.from_iterable(block.column("name") for block in blocks))
        self._matches: dict[str, Indexes] = {}
        distinct = set(self.names)
        if "" in distinct and blocks[0].section != "user_data":
            place = place_of(blocks, self.names.index(""))
            raise SpecError(f"the name of a {kind} is empty after expansion", *place, "name")
        if len(distinct) < len(self.names):
            self._refuse_duplicates(blocks)

    @cached_property
    def index_of(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    def prepare(self, patterns: Iterable[str]) -> None:
        """Search for all the patterns that `select` will get, which is quicker than one by one."""
        if wanted := {pattern for pattern in patterns if pattern not in self._matches}:
            from torc.spec.patterns import search_all

            for pattern, found in search_all(wanted, self.names):
                self._matches[pattern] = self._sets.of(found)

    def select(
        self, keys: tuple[str, str], names: Sequence[str], patterns: Sequence[str]
    ) -> Indexes:
        """`keys` are those of the two lists, for errors."""
        try:
            if len(names) == 1:
                named: Indexes = (self.index_of[names[0]],)
            else:
                named = self._sets.of(map(self.index_of.__getitem__, names)) if names else ()
        except KeyError as missing:
            name = missing.args[0]
            raise placed(self._unknown(name, keys[1]), keys[0], names.index(name)) from None
        if not patterns:
            return named
        self.prepare(patterns)
        for position, pattern in enumerate(patterns):
            if not self._matches[pattern]:
                raise SpecError(self._why_no_match(pattern), keys[1], position)
        return self._sets.union([named, *map(self._matches.__getitem__, patterns)])

    def _unknown(self, name: str, patterns_key: str) -> SpecError:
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
        from torc.spec.patterns import searcher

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
