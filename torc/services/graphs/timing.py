"""Says where a workflow's time went: the time of each node, and the critical path.

Both go by the latest attempt of each job, in whichever run that was.
"""

from collections.abc import Iterable, Mapping
from operator import attrgetter
from statistics import median
from typing import NamedTuple

from torc.services.graphs.outline import Outline
from torc.services.workflows.timeline import Bar
from torc.store import Store
from torc.store.jobs.barriers import Barrier, path_seconds


class NodeTime(NamedTuple):
    """How long the jobs of one node took."""

    seconds: float
    """For how long at least one of them was running."""
    median: float
    longest: float


def latest_attempts(bars: Iterable[Bar]) -> dict[int, Bar]:
    """Return the last of each job's attempts, by the job's position."""
    return {bar.job: bar for bar in bars}


def node_times(outline: Outline, latest: Mapping[int, Bar]) -> list[NodeTime | None]:
    """Measure each node of an outline. One of which no job has started has None."""
    by_node: list[list[Bar]] = [[] for _ in outline.nodes]
    for job, node in enumerate(outline.node_of):
        if node >= 0 and job in latest:
            by_node[node].append(latest[job])
    return [_node_time(bars) if bars else None for bars in by_node]


class CriticalPath:
    """Finds the chain of dependencies in a workflow whose jobs took longest in all."""

    def __init__(self, store: Store, workflow_id: int) -> None:
        stored = store.jobs.dependencies(workflow_id).barriers
        states = store.jobs.states(workflow_id)
        self._size, self._barriers = len(states), stored
        self._deleted = set(range(len(states))).difference(states.indexes())
        if self._deleted:
            left = (Barrier(*map(self._without_deleted, barrier)) for barrier in stored)
            self._barriers = [barrier for barrier in left if all(barrier)]

    def jobs(self, latest: Mapping[int, Bar]) -> list[int]:
        """List the positions of its jobs that have started. Without dependencies there are none."""
        if not self._barriers:
            return []
        own = [0] * self._size
        for job, bar in latest.items():
            if job < self._size and job not in self._deleted:
                own[job] = round(1000 * (bar.end - bar.start)) + 1  # Even the shortest counts.
        behind = path_seconds(own, self._barriers, 0)
        best_after: dict[int, int] = {}
        for upstream, downstream in self._barriers:
            best = max(downstream, key=behind.__getitem__)
            if length := behind[best]:
                best_after |= {job: best for job in upstream if behind[job] - own[job] == length}
        path = [behind.index(max(behind))]
        while path[-1] in best_after:
            path.append(best_after[path[-1]])
        return [job for job in path if own[job]]

    def _without_deleted(self, jobs: Iterable[int]) -> list[int]:
        return [job for job in jobs if job not in self._deleted]


def _node_time(bars: list[Bar]) -> NodeTime:
    covered = reached = 0.0
    for bar in sorted(bars, key=attrgetter("start")):
        if bar.end > reached:
            covered += bar.end - (bar.start if bar.start > reached else reached)
            reached = bar.end
    lengths = [bar.end - bar.start for bar in bars]
    return NodeTime(covered, median(lengths), max(lengths))
