"""Follows dependencies upstream without building the whole graph."""

from typing import NamedTuple

from torc.store.connection.broker import Broker
from torc.store.layout.columns import Column
from torc.store.layout.keys import PAGE_ROWS
from torc.store.layout.ranges import read_spans
from torc.store.layout.rows import NO_BARRIER
from torc.store.layout.state_codes import JobStates

_MOST_ROWS_AT_ONCE = 16 * PAGE_ROWS
_MOST_ROWS_KEPT = 200_000
_LONG_CHAIN = 100


class Root(NamedTuple):
    """The job at the start of a chain of dependencies."""

    job: int
    """The index at which the chain ends."""
    steps: int | None
    """How far upstream that is. None if it is far, and was found without walking there."""


class _Rows:
    """A column that is read ahead further and further, since a chain tends to go on nearby."""

    def __init__(self, column: Column, workflow_id: int) -> None:
        self._column, self._workflow_id = column, workflow_id
        self._rows: dict[int, bytes] = {}
        self._size = 16
        self._first = 0

    def get(self, index: int) -> bytes:
        """Return the stored row at an index, fetching it and its neighbours if need be."""
        return self._rows.get(index) or self._fetch(index)

    def _fetch(self, index: int) -> bytes:
        is_adjacent = self._first - self._size <= index < self._first + 2 * self._size
        self._size = min(4 * self._size, _MOST_ROWS_AT_ONCE) if is_adjacent else 16
        self._first = index - index % self._size
        if len(self._rows) > _MOST_ROWS_KEPT:
            self._rows.clear()
        wanted = range(self._first, self._first + self._size)
        self._rows.update(self._column.read(self._workflow_id, wanted))
        return self._rows.get(index, b"")


class Upstreams:
    """Reads the dependencies of single jobs, and keeps the rows that it has fetched."""

    def __init__(self, broker: Broker, workflow_id: int) -> None:
        self._jobs = _Rows(Column(broker, "jobs", "job"), workflow_id)
        self._gates = _Rows(Column(broker, "gates", "gate"), workflow_id)

    def spans(self, index: int) -> list[tuple[int, int]]:
        """The start and stop of each range of jobs that one depends on."""
        job = self._jobs.get(index)
        gate = int(job.split(b",", 3)[2]) if job else NO_BARRIER
        ranges: list[tuple[int, int]] = []
        while gate != NO_BARRIER and (row := self._gates.get(gate)):
            _, waits, releases, more = row.split(b"|")
            ranges += read_spans(waits)
            # A barrier's gates wait first and release last.
            gate = gate + 1 if more == b"1" and not releases else NO_BARRIER
        return ranges


class Chains:
    """Finds what holds a job up, going by one snapshot of the states."""

    def __init__(self, broker: Broker, workflow_id: int, states: JobStates) -> None:
        self._codes = states.codes
        self._upstream = Upstreams(broker, workflow_id).spans

    def count_upstream(self, index: int, codes: str) -> int:
        """How many of the jobs that one depends on directly are in these states."""
        ranges = self._upstream(index)
        return sum(self._codes.count(code, *span) for span in ranges for code in codes)

    def root(self, index: int, codes: str, through: str) -> Root:
        """Go upstream for as long as a job is in the state `through`.

        Each step is to a dependency in the first of `codes` that any of them is in.
        """
        steps = 0
        while self._codes[index] == through and (found := self._step(index, codes)) >= 0:
            index, steps = found, steps + 1
            if steps == _LONG_CHAIN and (only := self._only(codes.replace(through, ""))) >= 0:
                return Root(only, None)
        return Root(index, steps)

    def _only(self, codes: str) -> int:
        """The one job that is in any of these states, to which every chain leads, or -1."""
        if sum(map(self._codes.count, codes)) != 1:
            return -1
        return max(map(self._codes.find, codes))

    def _step(self, index: int, codes: str) -> int:
        ranges = self._upstream(index)
        if len(ranges) == 1 and (only := ranges[0][0]) + 1 == ranges[0][1]:
            return only if self._codes[only : only + 1] in codes else -1
        for code in codes:
            for first, stop in ranges:
                if (found := self._codes.find(code, first, stop)) >= 0:
                    return found
        return -1


def group_links(broker: Broker, workflow_id: int, group_of: list[int]) -> set[tuple[int, int]]:
    """Find each pair of groups where a job of the second depends on one of the first."""
    nothing: frozenset[int] = frozenset()
    needs_of, current = [nothing] * len(group_of), b""
    groups: set[int] = set()
    distinct: dict[frozenset[int], frozenset[int]] = {}
    for row in Column(broker, "gates", "gate").scan(workflow_id):
        barrier, waits, releases, _ = row.split(b"|")
        if barrier != current:
            groups, current = set(), barrier
        for first, stop in read_spans(waits):
            groups.update(group_of[first:stop])
        needs = frozenset(groups)
        needs = distinct.setdefault(needs, needs)
        # A job whose dependencies were edited belongs to the later barrier.
        for first, stop in read_spans(releases):
            needs_of[first:stop] = [needs] * (stop - first)
    pairs = set(zip(needs_of, group_of, strict=False))
    return {(before, after) for needs, after in pairs for before in needs}
