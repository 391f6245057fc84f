"""Runners without processes, for timing the store alone."""

import time
from collections.abc import Iterable
from statistics import median

from torc.model.attempts import Claim, Measures, Offer, Outcome, Report
from torc.model.graph import DEFAULT_PROFILE, JobGraph, JobProfile
from torc.model.resources import Capacity
from torc.model.workflow import WorkflowSettings
from torc.store import Store

_MEASURES = Measures(0, 0.001234)


def create(store: Store, *groups: tuple[int, JobProfile, int]) -> int:
    """A workflow of independent jobs. Each group is a count, a profile and a priority."""
    graph = JobGraph(WorkflowSettings("benchmark"))
    for count, profile, priority in groups:
        for _ in range(count):
            graph.jobs.add(f"job_{len(graph.jobs)}", "/bin/true", profile, priority=priority)
    return store.workflows.create(graph)


def plain(count: int) -> tuple[int, JobProfile, int]:
    return count, DEFAULT_PROFILE, 0


class Player:
    def __init__(
        self, store: Store, workflow_id: int | None, capacity: Capacity, labels: Iterable[str] = ()
    ) -> None:
        self.session = store.runners.join(Offer(capacity, tuple(sorted(labels)), workflow_id))
        self.held: list[Claim] = []

    def turn(self, finishing: int | None = None, outcome: Outcome = Outcome.COMPLETED) -> int:
        """End the oldest jobs, or all, and claim. Returns how many ended."""
        ended, kept = self.held[:finishing], self.held[finishing:] if finishing else []
        turn = self.session.exchange([Report(claim, outcome, _MEASURES) for claim in ended])
        self.held = kept + turn.claims
        return len(ended)

    def finish_all(self) -> int:
        total = self.turn()
        while self.held:
            total += self.turn()
        return total

    def median_turn(self, turns: int) -> float:
        """Microseconds to finish one job and claim what then fits."""
        times = []
        for _ in range(turns):
            began = time.perf_counter()
            self.turn(1)
            times.append(time.perf_counter() - began)
            assert self.held, "ran out of jobs"
        return median(times) * 1e6
