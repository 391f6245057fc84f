"""What the planner weighs against each other: a workflow's jobs, and its allocations."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from torc.autoscale.planning.packing import Room
from torc.model.resources import Shape
from torc.schedulers.request import Request


@dataclass
class Demand:
    """A workflow's unlabeled jobs."""

    ready: Counter[Shape] = field(default_factory=Counter)
    running: Counter[Shape] = field(default_factory=Counter)
    later: Counter[Shape] = field(default_factory=Counter)
    free_units: Mapping[str, int] = field(default_factory=dict)
    """What is left of each counted limit."""

    @property
    def unfinished(self) -> Counter[Shape]:
        return self.ready + self.running + self.later

    def of_placements(self) -> "Demand":
        ready, running, later = (
            Counter({shape: count for shape, count in jobs.items() if shape.placement})
            for jobs in (self.ready, self.running, self.later)
        )
        return Demand(ready, running, later, self.free_units)


class Supply(NamedTuple):
    """An allocation that the workflow has already."""

    key: int
    request: Request
    planned: bool
    """False if an action or a command asked for it."""
    rooms: tuple[Room, ...]
    age: float | None = None
    """None until it starts."""
