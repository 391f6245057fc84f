"""Stores dependencies as barriers, which jobs share so that N after M cost N + M."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from torc.model.errors import InvalidInput
from torc.store.layout.keys import PAGE_ROWS
from torc.store.layout.ranges import range_texts, read_spans

_WAITED_JOBS, _WAITED_RANGES = 4096, 100
_RELEASED_JOBS, _RELEASED_RANGES = PAGE_ROWS, 50


class Barrier(NamedTuple):
    """A set of dependencies, and the jobs that have exactly that set."""

    upstream: Sequence[int]
    downstream: list[int]


def group_barriers(dependencies: Sequence[tuple[int, ...]], first: int) -> list[Barrier]:
    """Group jobs by their dependencies. The first of them has the index `first`."""
    if not any(dependencies):
        return []
    by_value: dict[tuple[int, ...], Barrier] = {}
    by_identity: dict[int, Barrier] = {}  # Hashing a long tuple for each job would cost N * M.
    for index, upstream in enumerate(dependencies, first):
        if len(upstream) > 8:
            if id(upstream) not in by_identity:
                by_identity[id(upstream)] = by_value.setdefault(upstream, Barrier(upstream, []))
            by_identity[id(upstream)].downstream.append(index)
        elif upstream in by_value:
            by_value[upstream].downstream.append(index)
        elif upstream:
            by_value[upstream] = Barrier(upstream, [index])
    return list(by_value.values())


def gate_rows(barrier: Barrier, number: int) -> list[str]:
    """Write a barrier as gates: `barrier|waits for|releases|1 if another follows`."""
    *waits, last_wait = range_texts(barrier.upstream, _WAITED_JOBS, _WAITED_RANGES)
    release, *releases = range_texts(barrier.downstream, _RELEASED_JOBS, _RELEASED_RANGES)
    if not waits and not releases:
        return [f"{number}|{last_wait}|{release}|0"]
    gates = [f"{wait}|" for wait in waits] + [f"{last_wait}|{release}"]
    gates += [f"|{release}" for release in releases]
    return [f"{number}|{gate}|{int(at < len(gates))}" for at, gate in enumerate(gates, 1)]


def read_gates(rows: Iterable[bytes]) -> list[Barrier]:
    """Put the barriers together again from the rows of their gates."""
    by_number: dict[bytes, tuple[list[int], list[int]]] = {}
    for row in rows:
        number, waits, releases, _ = row.split(b"|")
        upstream, downstream = by_number.setdefault(number, ([], []))
        for span in read_spans(waits):
            upstream += range(*span)
        for span in read_spans(releases):
            downstream += range(*span)
    return [Barrier(*sides) for sides in by_number.values()]


def path_seconds(seconds: list[int], barriers: list[Barrier], first: int) -> list[int]:
    """For each job from index `first` on, the longest path of work that starts with it."""
    paths = seconds.copy()
    for upstream, downstream in _last_first(barriers):
        behind = 0
        for job in downstream:
            if paths[job - first] > behind:
                behind = paths[job - first]
        for job in upstream:
            if (at := job - first) >= 0 and seconds[at] + behind > paths[at]:
                paths[at] = seconds[at] + behind
    return paths


def _last_first(barriers: list[Barrier]) -> list[Barrier]:
    """The barriers of `group_barriers`, each before those that release the jobs it waits for."""
    # Most specs list a job after those it waits for.
    if all(upstream[-1] < downstream[0] for upstream, downstream in barriers):
        return barriers[::-1]
    releaser = {job: n for n, barrier in enumerate(barriers) for job in barrier.downstream}
    earlier = [[releaser[job] for job in each.upstream if job in releaser] for each in barriers]
    later = Counter(chain.from_iterable(earlier))
    order = [number for number in range(len(barriers)) if number not in later]
    for number in order:
        for before in earlier[number]:
            later[before] -= 1
            if not later[before]:
                order.append(before)
    if len(order) < len(barriers):
        raise InvalidInput("the jobs' dependencies make a cycle")
    return [barriers[number] for number in order]


class Dependencies:
    """The whole graph of a workflow, by job index. It may name jobs that were deleted."""

    def __init__(self, stored: list[Barrier]) -> None:
        # A job whose dependencies were edited belongs to the later barrier.
        self._barrier_of = {job: barrier for barrier in stored for job in barrier.downstream}
        self._stored = stored

    @cached_property
    def barriers(self) -> list[Barrier]:
        """The barriers in force, without the jobs that have since been given another."""
        current = (
            Barrier(old.upstream, [job for job in old.downstream if self._barrier_of[job] is old])
            for old in self._stored
        )
        return [barrier for barrier in current if barrier.upstream and barrier.downstream]

    def upstream(self, index: int) -> Sequence[int]:
        """The jobs that one depends on directly."""
        barrier = self._barrier_of.get(index)
        return barrier.upstream if barrier else ()

    def dependents(self, index: int) -> list[int]:
        """The jobs that depend on one directly."""
        return sorted(job for after in self._after.get(index, ()) for job in after.downstream)

    def with_downstream(self, indexes: Iterable[int], among: Set[int] | None = None) -> list[int]:
        """Return these jobs and all that depend on them, however indirectly, in order.

        With `among`, the search reaches and goes through only those jobs.
        """
        reached = set(indexes)
        unvisited, crossed = list(reached), set()
        for index in unvisited:
            for barrier in self._after.get(index, ()):
                if id(barrier) not in crossed:
                    crossed.add(id(barrier))
                    new = [job for job in barrier.downstream if job not in reached]
                    new = new if among is None else [job for job in new if job in among]
                    unvisited += new
                    reached.update(new)
        return sorted(reached)

    @cached_property
    def _after(self) -> dict[int, list[Barrier]]:
        after: dict[int, list[Barrier]] = {}
        for barrier in self.barriers:
            for job in barrier.upstream:
                after.setdefault(job, []).append(barrier)
        return after
