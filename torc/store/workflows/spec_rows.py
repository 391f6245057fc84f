"""Records which of a workflow's rows came from its spec, so that an edit leaves the others."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, Self

import msgspec

from torc.model.graph import MAX_JOBS, JobGraph
from torc.model.value import Value
from torc.store.layout.ranges import ranges_of
from torc.store.layout.rows import digest

SPEC_ROWS = "spec_rows"
TABLES = ("files", "user_data", "requirements", "failure_handlers", "schedulers", "actions")

Ranges = list[tuple[int, int]]
"""The first and last index of each."""


class SpecRows(Value, frozen=True):
    """The jobs and table rows that a spec made, as opposed to those spawned or added by hand."""

    ranges: dict[str, Ranges] = {}
    """By the name of the column."""
    initial_data: dict[int, str] = {}
    """By position, a digest of the value that the spec gives to user data which jobs write."""

    @classmethod
    def of_graph(cls, graph: JobGraph) -> Self:
        """Describe a workflow that is being created."""
        sizes = {column: len(getattr(graph, column)) for column in ("jobs", *TABLES)}
        ranges = {column: [(0, size - 1)] for column, size in sizes.items() if size}
        return cls(ranges, initial_data(graph))

    def without_gaps(self, kept: Mapping[str, Sequence[int]]) -> Self:
        """Number the rows anew, given the sorted indexes that are left in each column."""
        ranges: dict[str, Ranges] = {}
        for column, old in self.ranges.items():
            left = kept[column]
            new = ((bisect_left(left, first), bisect_right(left, last) - 1) for first, last in old)
            ranges[column] = [(first, last) for first, last in new if first <= last]
        places = {old: new for new, old in enumerate(kept["user_data"])}
        initial = {places[at]: value for at, value in self.initial_data.items() if at in places}
        return type(self)(ranges, initial)

    def has(self, column: str, index: int) -> bool:
        """Tell whether a row came from the spec."""
        ranges = self.ranges.get(column, [])
        after = bisect_right(ranges, (index, MAX_JOBS))
        return after > 0 and index <= ranges[after - 1][1]


def as_ranges(indexes: Iterable[int]) -> Ranges:
    """Write distinct indexes, in any order, as ranges."""
    return list(ranges_of(sorted(indexes), MAX_JOBS))


def initial_data(graph: JobGraph) -> dict[int, str]:
    """Return a digest of each record of user data that a job writes, by its position."""
    if not graph.user_data:
        return {}
    written = set().union(*map(attrgetter("output_user_data"), graph.jobs.details))
    return {at: data_digest(graph.user_data[at].data) for at in sorted(written)}


def data_digest(data: Any) -> str:
    """Name a JSON value. The order of keys does not count, and `true` is not `1`."""
    return "" if data is None else digest(msgspec.json.encode(data, order="sorted"))
