"""Simulates a runner in one allocation, to see how many jobs that allocation takes."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from operator import add, sub
from typing import NamedTuple

from torc.model.resources import Shape

# Nobody estimates more finely than this, and it bounds the number of rounds to play.
SHORTEST_JOB = 60


class Room(NamedTuple):
    """What an allocation offers. Amounts are per node; what is not checked is infinite."""

    cpus: float
    memory_mib: float
    gpus: int
    seconds: float
    """The time in which it can run jobs."""
    longest_job: float
    """More than `seconds` in a fresh allocation, whose first jobs may declare all its walltime."""
    nodes: int = 1
    slots: float = math.inf
    placement: str = ""
    only_scheduler: str | None = None
    shares_gpus: bool = True
    """Whether a job can have part of a device, which a step cannot."""
    busy: tuple[tuple[Shape, float], ...] = ()
    """The jobs that it is running, each with the seconds that it is expected to go on."""
    declared_only: bool = False

    def admits(self, shape: Shape) -> bool:
        """Say whether a job fits, its runtime apart."""
        return (
            shape.placement == self.placement
            and (shape.runtime_seconds > 0 or not self.declared_only)
            and shape.num_cpus <= self.cpus
            and shape.memory_mib <= self.memory_mib
            and shape.num_gpus <= self.gpus
            and shape.num_nodes <= self.nodes
            and (self.only_scheduler is None or shape.scheduler in ("", self.only_scheduler))
        )


class Work(NamedTuple):
    """A kind of job, of which any one can take the place of another in a plan."""

    shape: Shape
    seconds: float
    """How long each is expected to take."""
    endless: bool = False
    """Whether each stands for a whole line of jobs that a counted limit lets through one by one."""


class Load(NamedTuple):
    """The jobs that a room takes, and the most that they use at once."""

    taken: Counter[Work]
    cpus: int
    memory_mib: int
    gpus: int


def fitting(room: Room, backlog: Iterable[Work]) -> list[Work]:
    """List what a room could take, in the order in which it does: the most awkward first."""

    def order(work: Work) -> tuple[float, ...]:
        shape = work.shape
        return shape.num_nodes, shape.num_gpus, work.seconds, shape.num_cpus, shape.memory_mib

    return sorted(
        (
            work
            for work in backlog
            if room.admits(work.shape) and work.shape.runtime_seconds <= room.longest_job
        ),
        key=order,
        reverse=True,
    )


def fill(room: Room, backlog: Counter[Work], horizon: float, fits: Iterable[Work]) -> Load:
    """Start whatever `fits` whenever something ends, for as long as it ends within `horizon`."""
    horizon = min(horizon, room.seconds)
    total = (
        room.cpus * room.nodes,
        room.memory_mib * room.nodes,
        room.gpus * room.nodes,
        room.slots,
    )
    endings = sorted((seconds, _needs(room, shape)) for shape, seconds in room.busy)
    used = [float(sum(held[at] for _, held in endings)) for at in range(len(total))]
    peak, now = list(used), 0.0
    taken: Counter[Work] = Counter()
    waiting = [_Line(_needs(room, w.shape), _duration(w), backlog[w], w) for w in fits]
    while waiting:
        free = list(map(sub, total, used))
        for line in waiting:
            needs = line.needs
            if needs[0] <= free[0] and needs[1] <= free[1] and needs[2] <= free[2] and free[3] > 0:
                count = int(min(line.left, *(f / n for f, n in zip(free, needs, strict=True) if n)))
                line.left -= count
                taken[line.work] += count
                held = [need * count for need in needs]
                used = list(map(add, used, held))
                free = list(map(sub, total, used))
                heapq.heappush(endings, (now + line.seconds, held))
        peak = list(map(max, peak, used))
        now = endings[0][0] if endings else math.inf
        waiting = [line for line in waiting if line.left and now + line.seconds <= horizon]
        while endings and endings[0][0] == now:
            used = list(map(sub, used, heapq.heappop(endings)[1]))
    return _load(room, +taken, peak)


def bulk(room: Room, jobs: Counter[Work]) -> float:
    """Return the seconds for which jobs would keep a room full, if they fitted perfectly."""
    return sum(
        count
        * max(work.seconds, SHORTEST_JOB)
        * max(
            work.shape.num_cpus / room.cpus,
            work.shape.memory_mib / room.memory_mib,
            _gpus(room, work.shape) / (room.gpus or 1),
            1 / min(room.slots, 10**6),
        )
        for work, count in jobs.items()
    )


@dataclass(slots=True)
class _Line:
    """Jobs of one kind that are still to be packed, with what each needs."""

    needs: list[float]
    seconds: float
    left: int
    work: Work


def _needs(room: Room, shape: Shape) -> list[float]:
    """CPUs, memory, GPUs and slots. A job of several nodes takes all of their CPUs."""
    if shape.num_nodes > 1 and math.isfinite(room.cpus):
        return [room.cpus * shape.num_nodes, 0, 0, 1]
    return [shape.num_cpus, shape.memory_mib, _gpus(room, shape), 1]


def _gpus(room: Room, shape: Shape) -> float:
    """The devices that a job takes among its like, as a binary fraction so that sums are exact."""
    sharers = shape.jobs_per_gpu if room.shares_gpus else 1
    return shape.num_gpus * 2**30 // sharers / 2**30


def _duration(work: Work) -> float:
    return math.inf if work.endless else max(work.seconds, SHORTEST_JOB)


def _load(room: Room, taken: Counter[Work], peak: list[float]) -> Load:
    if room.nodes > 1 and taken:
        sizes = [(w.shape.num_cpus, w.shape.memory_mib, w.shape.num_gpus) for w in taken]
        peak = list(map(max, zip(*sizes, strict=True)))
    return Load(taken, int(peak[0]), int(peak[1]), math.ceil(peak[2]))
