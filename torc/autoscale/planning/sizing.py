"""Works out how large and how long one allocation must be, and how many jobs it takes."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.planning.demand import Demand
from torc.autoscale.planning.packing import Load, Room, Work, bulk, fill, fitting
from torc.autoscale.planning.pool import Pool
from torc.autoscale.planning.pools import Pools
from torc.model.resources import Shape
from torc.model.units import parse_tag_walltime
from torc.model.workflow import SlurmScheduler
from torc.schedulers.request import Request

SLACK = 1.5
"""How much longer than its longest job an allocation is planned to work."""
SHORTEST_HORIZON = 5 * 60
LONGEST_STRETCH = 4 * 3600
"""How long an allocation may be made for the sake of work that no single job brings."""
START_UP = 60
RUNNER_MIB = 256


class Bin(NamedTuple):
    """The jobs of one allocation, and how many allocations get the same."""

    load: Load
    horizon: float
    copies: int


class Packing(NamedTuple):
    """Jobs divided among allocations."""

    bins: list[Bin]
    needed: int
    """How many allocations all the jobs take. An estimate, if `bins` do not hold them all."""


class Sizer:
    """Sizes the allocations of a workflow's pools."""

    def __init__(self, pools: Pools, slack: float = SLACK) -> None:
        self.pools = pools
        self.slack = slack
        self._runner = pools.site.runner
        config = pools.workflow.execution_config
        self.overhead = config.margin_seconds + START_UP
        self._undeclared = parse_tag_walltime(self._runner.defaults.walltime)

    def work(self, shape: Shape) -> Work:
        """Pair a shape with the time that such a job is expected to take."""
        return Work(shape, shape.runtime_seconds or self._undeclared)

    def room(self, request: Request, age: float = 0) -> Room:
        """Return what an allocation offers once it has run for `age` seconds."""
        walltime = request.walltime_seconds
        seconds = walltime - min(self.overhead, walltime / 4) - age
        is_fresh = age < min(120, walltime / 10)
        slots = request.max_parallel_jobs or self.pools.site.max_parallel_jobs
        strict = self.pools.backend.is_strict and request.scheduler
        unchecked = slots and not self.pools.backend.is_worker(request)
        return Room(
            cpus=math.inf if unchecked else request.cpus or math.inf,
            memory_mib=math.inf if unchecked else request.memory_mib or math.inf,
            gpus=request.gpus,
            seconds=seconds,
            longest_job=walltime if is_fresh else max(seconds, 0),
            nodes=1 if request.worker_per_node else request.nodes,
            slots=slots or math.inf,
            placement=request.placement,
            only_scheduler=strict.name if strict else None,
            declared_only=request.undeclared == "never",
            shares_gpus=self.pools.workflow.execution_config.mode == "direct",
        )

    def horizon(self, backlog: Iterable[Work]) -> float:
        """Return the time in which work should be done: little more than its longest job takes."""
        longest = max((work.seconds for work in backlog), default=0)
        return max(SHORTEST_HORIZON, self.slack * longest)

    def walltime(self, pool: Pool, horizon: float) -> int:
        """Return the walltime of an allocation that is to work for `horizon` seconds."""
        limit = pool.largest.walltime_seconds
        wanted = 60 * math.ceil((horizon + self.overhead) / 60)
        return limit if pool.fixed_walltime else min(limit, wanted)

    def pack(
        self, pool: Pool, backlog: Counter[Work], most: int, horizon: float | None = None
    ) -> Packing:
        """Fill allocations until nothing is left, or `most` different ones are full."""
        room, left = self.room(pool.largest), +backlog
        bins: list[Bin] = []
        fits = fitting(room, left)
        while fits and len(bins) < most:
            span = horizon or self.horizon(fits)
            load = fill(room, left, span, fits)
            copies = min(left[work] // count for work, count in load.taken.items())
            left.subtract({work: count * copies for work, count in load.taken.items()})
            fits = [work for work in fits if work not in load.taken or left[work]]
            bins.append(Bin(load, span, copies))
        filled = sum(one.copies for one in bins)
        if not fits or not bins:
            return Packing(bins, filled)
        return Packing(bins, math.ceil(filled * bulk(room, backlog) / bulk(room, backlog - left)))

    def sized(
        self, pool: Pool, load: Load, horizon: float, others: Mapping[Shape, int] | None = None
    ) -> Request:
        """Return the smallest allocation of a pool that takes a load, and could claim `others`."""
        request = replace(pool.largest, walltime_seconds=self.walltime(pool, horizon))
        if not pool.shrinks or request.cpus is None:
            return request
        cpus = min(load.cpus, request.cpus)
        request = replace(request, cpus=cpus, gpus=request.gpus if request.scheduler else load.gpus)
        whole = request.memory_mib
        if request.reserved_mib is None or whole is None:
            return request
        # Jobs that declare no memory get the share that goes with their CPUs.
        unsized = sum(count for shape, count in (others or {}).items() if _has_no_memory(shape))
        if any(_has_no_memory(work.shape) for work in load.taken):
            unsized = cpus
        unsized, memory = min(unsized, cpus), load.memory_mib
        shares = whole * unsized // (pool.largest.cpus or cpus) - RUNNER_MIB
        memory = max(memory, shares + memory * (cpus - unsized) // cpus)
        if memory + RUNNER_MIB >= whole:
            return request
        return replace(request, memory_mib=memory, reserved_mib=memory + RUNNER_MIB)

    def as_written(self, scheduler: SlurmScheduler, demand: Demand, per_node: bool) -> Request:
        """Return an allocation of a spec's scheduler. On part of a node, torc chooses the CPUs."""
        own = {s: n for s, n in demand.unfinished.items() if s.scheduler in ("", scheduler.name)}
        named = [shape for shape in own if shape.scheduler] or list(own) or [Shape()]
        largest = Shape(
            num_cpus=max(shape.num_cpus for shape in named),
            memory_mib=max(shape.memory_mib for shape in named),
        )
        request = self.pools.of_scheduler(scheduler, largest)
        room = self.room(request)
        shapes = [shape for shape in own if room.admits(shape)]
        # A runner on each node could never gather the nodes for a job that spans several.
        spans_nodes = any(shape.num_nodes > 1 for shape in shapes)
        # Without steps, one runner would leave all nodes but the first idle.
        is_direct = self.pools.workflow.execution_config.mode == "direct"
        per_node |= is_direct and request.nodes > 1 and sum(own[shape] for shape in shapes) > 1
        request = replace(request, worker_per_node=per_node and not spans_nodes)
        if request.cpu_request != "exact" or not shapes:
            return request
        room, backlog = room._replace(nodes=1), Counter({self.work(s): own[s] for s in shapes})
        load = fill(room, backlog, 0, fitting(room, backlog))
        load = load._replace(
            cpus=max(load.cpus, *(shape.num_cpus for shape in shapes)),
            memory_mib=max(load.memory_mib, *(shape.memory_mib for shape in shapes)),
        )
        pool = Pool(request, shrinks=True, fixed_walltime=True)
        return self.sized(pool, load, 0, {shape: own[shape] for shape in shapes})


def _has_no_memory(shape: Shape) -> bool:
    return shape.memory_mib <= 1 and not shape.placement
