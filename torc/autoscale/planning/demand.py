"""Describes what the planner weighs against each other: a workflow's jobs, and its allocations."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torc.autoscale.planning.packing import Room
from torc.model.graph import JobProfile
from torc.model.resources import ASSUMED_RUNTIME_SECONDS, Shape
from torc.schedulers.request import Request

_UNSTATED_RUNTIMES = (0, ASSUMED_RUNTIME_SECONDS)
"""That of a job without a requirement, and that of a requirement without a `runtime`."""


@dataclass
class Demand:
    """A workflow's unlabeled jobs."""

    ready: Counter[Shape] = field(default_factory=Counter)
    running: Counter[Shape] = field(default_factory=Counter)
    later: Counter[Shape] = field(default_factory=Counter)
    free_units: Mapping[str, int] = field(default_factory=dict)
    """What is left of each counted limit."""
    may_grow: bool = False
    """Whether running jobs are likely to add more."""

    @property
    def unfinished(self) -> Counter[Shape]:
        """Count the jobs that are ready, running or still to come, by shape."""
        return self.ready + self.running + self.later

    def of_placements(self) -> "Demand":
        """Return only the jobs that pools of workers run."""
        ready, running, later = (
            Counter({shape: count for shape, count in jobs.items() if shape.placement})
            for jobs in (self.ready, self.running, self.later)
        )
        return Demand(ready, running, later, self.free_units, self.may_grow)


class Supply(NamedTuple):
    """An allocation that the workflow has already."""

    key: int
    request: Request
    planned: bool
    """False if an action or a command asked for it."""
    rooms: tuple[Room, ...]
    age: float | None = None
    """None until it starts."""
    is_idle: bool = False
    """Whether its runners have started, and have no job."""


def timeouts_of(profiles: Iterable[JobProfile]) -> dict[Shape, float]:
    """Return, for each shape, the longest timeout of its jobs that state no runtime."""
    longest: dict[Shape, float] = {}
    for profile in profiles:
        if profile.timeout_seconds and not (profile.labels or profile.placement):
            shape, needs = profile.shape, profile.requirement
            if shape.runtime_seconds in _UNSTATED_RUNTIMES and not needs.states_one_hour:
                longest[shape] = max(longest.get(shape, 0), profile.timeout_seconds)
    return longest
