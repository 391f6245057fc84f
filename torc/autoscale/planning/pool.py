"""Describes a source of allocations, and what it can still give."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Ceiling
from torc.autoscale.planning.demand import Supply
from torc.model.resources import Shape
from torc.schedulers.request import Request


class Pool(NamedTuple):
    """A source of allocations."""

    largest: Request
    shrinks: bool = False
    """Whether an allocation can have fewer CPUs, GPUs and bytes than `largest`."""
    fixed_walltime: bool = False
    of_workers: bool = False
    """Whether each allocation is the size of one job, and the `pool` settings limit them."""
    room_for: int | None = None
    """How many of the largest allocations the partition could run at once."""
    smaller: tuple["Pool", ...] = ()
    """The partition's smaller kinds of node, for when the others are all in use."""

    @property
    def name(self) -> str:
        """The name that its allocations are recorded under."""
        return self.largest.pool

    def with_requests(self, **fields: Any) -> "Pool":
        """Return the pool with these fields set in each of its requests."""
        smaller = tuple(one.with_requests(**fields) for one in self.smaller)
        return self._replace(largest=replace(self.largest, **fields), smaller=smaller)

    def below(self, ceiling: Ceiling, shape: Shape) -> "Pool":
        """Return the pool cut down to a ceiling, or to one job if that is above the ceiling."""
        pool, largest = self, self.largest
        if ceiling.walltime_seconds and not self.fixed_walltime:
            seconds = max(ceiling.walltime_seconds, shape.runtime_seconds)
            pool = pool.with_requests(walltime_seconds=min(largest.walltime_seconds, seconds))
        is_sized_by_torc = not self.of_workers and largest.cpu_request != "unstated"
        if not (is_sized_by_torc and ceiling.cpus and largest.cpus):
            return pool
        cpus = min(largest.cpus, max(ceiling.cpus, shape.num_cpus))
        request = replace(pool.largest, cpus=cpus, cpu_request="exact")
        if largest.memory_mib and largest.reserved_mib is not None:
            memory = min(largest.memory_mib, max(ceiling.memory_mib or 0, shape.memory_mib))
            request = replace(request, memory_mib=memory, reserved_mib=memory)
        if not largest.scheduler:
            gpus = min(largest.gpus, max(ceiling.gpus or 0, shape.num_gpus))
            request = replace(request, gpus=gpus)
        room_for = self.room_for and self.room_for + sum(one.room_for or 0 for one in self.smaller)
        return pool._replace(largest=request, shrinks=True, room_for=room_for, smaller=())

    def free_nodes(self, own: Sequence[Supply], most: int) -> list[tuple["Pool", int]]:
        """List its kinds of node, each with how many are not held by these allocations."""
        kinds = [self, *self.smaller]
        free = [most if self.room_for is None else self.room_for]
        free += [kind.room_for or 0 for kind in self.smaller]
        for one in own if self.room_for else ():
            filled = (at for at, kind in enumerate(kinds) if one.request.cpus == kind.largest.cpus)
            # One that runs on part of a node leaves room for more.
            at = max(filled, key=lambda at: free[at] > 0, default=0 if one.age is None else None)
            if at is not None:
                free[at] -= 1
        return [(kind, max(count, 0)) for kind, count in zip(kinds, free, strict=True)]
