"""Says what one attempt asked for and used, and which request would fit that use."""

import math
import re
from typing import NamedTuple

from torc.model.errors import InvalidInput
from torc.model.records import Job, Result
from torc.model.resources import GIB, LAUNCHERS, MIB, Shape
from torc.model.units import MAX_MEMORY_BYTES, MAX_SECONDS

CPU_TOLERANCE = 0.1
"""Samples of a job that keeps N CPUs busy may be above N by this part of it."""
_STARTS_WORK_ELSEWHERE = re.compile(rf"\b(?:{'|'.join(LAUNCHERS)})\b")


class Amounts(NamedTuple):
    """CPUs and memory on one node, and time. None is not declared, or not measured."""

    cpus: float | None = None
    memory_bytes: float | None = None
    seconds: float | None = None

    def most(self, other: "Amounts") -> "Amounts":
        """Return the larger of each amount that either has."""
        pairs = zip(self, other, strict=True)
        return Amounts(*(a if b is None else max(a or 0, b) for a, b in pairs))


class Multipliers(NamedTuple):
    """By how much a request exceeds the most that was used.

    CPUs get no margin, since a job that fills all it is given would be given more each time.
    """

    cpus: float = 1
    memory: float = 1.2
    runtime: float = 1.2

    def check(self) -> None:
        """Raise InvalidInput unless each is in its range."""
        if not all(1 <= each <= 100 for each in self):
            raise InvalidInput("a multiplier must be at least 1, and at most 100")


def asked_for(shape: Shape) -> Amounts:
    """Return the amounts that a job of this shape declares."""
    memory = shape.memory_mib * MIB if shape.memory_mib > 1 else None
    return Amounts(shape.num_cpus, memory, shape.runtime_seconds or None)


def used_by(job: Job, result: Result) -> Amounts:
    """Return the most that an attempt used, leaving out what its runner could see only part of."""
    measures = result.measures
    if job.profile.requirement.num_nodes > 1 or _STARTS_WORK_ELSEWHERE.search(job.command):
        return Amounts(seconds=measures.exec_seconds)
    percent = measures.peak_cpu_percent or measures.avg_cpu_percent
    cpus = None if percent is None else percent / 100
    return Amounts(cpus, measures.peak_memory_bytes, measures.exec_seconds)


def fitting(asked: Amounts, used: Amounts, multipliers: Multipliers) -> Amounts:
    """Return round amounts that hold this use with a margin. What was not measured stays."""
    cpus, memory, seconds = asked
    if used.cpus is not None:
        needed = max(1, math.ceil(used.cpus * multipliers.cpus - CPU_TOLERANCE))
        is_within = cpus and used.cpus <= cpus * (1 + CPU_TOLERANCE)
        cpus = min(needed, cpus) if cpus and is_within else needed
    if used.memory_bytes is not None:
        size = used.memory_bytes * multipliers.memory
        memory = min(_rounded_up(size, 256 * MIB if size > GIB else 64 * MIB), MAX_MEMORY_BYTES)
    if used.seconds is not None:
        seconds = min(_rounded_up(used.seconds * multipliers.runtime, 60), MAX_SECONDS)
    return Amounts(cpus, memory, seconds)


def _rounded_up(amount: float, step: int) -> int:
    return max(1, math.ceil(amount / step)) * step
