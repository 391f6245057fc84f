"""Keeps count of what is free on each node of an allocation, so that no step waits in `srun`."""

import math
from dataclasses import dataclass

from torc.model.resources import Shape


@dataclass
class Node:
    """One node's share of an allocation, and how much of it jobs are using."""

    name: str
    cores: int
    cpus_per_core: int
    """Slurm gives a step whole cores, however few of their CPUs it asks for."""
    memory_mib: float
    gpus: int
    used: tuple[float, ...] = (0, 0, 0)

    def needs(self, shape: Shape) -> tuple[float, ...]:
        """Return the cores, MiB and GPUs that a job takes here. One of several nodes takes all."""
        if shape.num_nodes > 1:
            return self.cores, 0, 0
        memory = shape.memory_mib if shape.memory_mib > 1 else 0
        return math.ceil(shape.num_cpus / self.cpus_per_core), memory, shape.num_gpus

    def has_room(self, shape: Shape) -> bool:
        """Say whether a job could start here now. An empty node leaves that to Slurm."""
        totals = self.cores, self.memory_mib, self.gpus
        amounts = zip(self.used, self.needs(shape), totals, strict=True)
        return not any(self.used) or all(used + need <= total for used, need, total in amounts)

    def add(self, shape: Shape, times: int) -> None:
        """Count a job as started, or with -1 as ended."""
        amounts = zip(self.used, self.needs(shape), strict=True)
        self.used = tuple(used + need * times for used, need in amounts)


def reserve(nodes: list[Node], shape: Shape) -> tuple[str, ...] | None:
    """Take room for a job, and return the names of its nodes. None means that there is no room.

    Small jobs fill the first nodes and wide ones take the last, so that they seldom meet.
    """
    free = [node for node in nodes if node.has_room(shape)]
    if len(free) < shape.num_nodes:
        return None
    chosen = free[-shape.num_nodes :] if shape.num_nodes > 1 else free[:1]
    for node in chosen:
        node.add(shape, 1)
    return tuple(node.name for node in chosen)
