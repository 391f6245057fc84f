"""Decides which allocations a workflow should have. It calls neither broker nor scheduler."""

import math
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from torc.autoscale.planning.demand import Demand, Supply
from torc.autoscale.planning.packing import Load, Room, Work, bulk, fill, fitting
from torc.autoscale.planning.pools import NO_LIMIT, Pool, Pools, Unservable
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


@dataclass
class Plan:
    """The changes that would bring a workflow's allocations in line with its jobs."""

    requests: list[Request] = field(default_factory=list)
    unneeded: list[int] = field(default_factory=list)
    """The keys of pending allocations that would find nothing to do."""
    expiring: list[int] = field(default_factory=list)
    """The keys of idle allocations with too little time left for any of their ready jobs."""
    problems: list[str] = field(default_factory=list)
    """Why some ready jobs can have no allocation."""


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


class Planner:
    """Sizes and counts the allocations that a workflow's jobs need."""

    def __init__(self, pools: Pools, slack: float = SLACK) -> None:
        self.pools = pools
        self._slack = slack
        self._runner = pools.site.runner
        config = pools.workflow.execution_config
        self._overhead = config.margin_seconds + START_UP
        self._undeclared = parse_tag_walltime(self._runner.defaults.walltime)

    def plan(
        self, demand: Demand, supply: Collection[Supply] = (), no_spare_time: Collection[str] = ()
    ) -> Plan:
        """Weigh jobs against the allocations that exist.

        A pool in `no_spare_time` asks for no more time than its jobs declare.
        """
        plan = Plan()
        backlog = self._backlog(demand)
        kept = []
        for allocation in sorted(supply, key=lambda one: (one.age is None, one.planned, one.key)):
            if self._absorbs(allocation, backlog) or self._is_wanted(allocation, demand):
                kept.append(allocation)
            else:
                plan.unneeded.append(allocation.key)
        plan.expiring = [one.key for one in kept if _is_expiring(one, demand)]
        by_pool = self.by_pool(+backlog, plan.problems)
        for pool in self._pools_with_floor(demand):
            by_pool.setdefault(pool, Counter())
        spare = self.pools.site.hpc.max_allocations
        spare -= sum(not self.pools.backend.is_worker(one.request) for one in kept)
        # A pool with little to do is served first, so that a large one cannot use up the cap.
        for pool, work in sorted(by_pool.items(), key=lambda entry: entry[1].total()):
            own = [one for one in kept if one.request.pool == pool.name]
            if pool.of_workers:
                plan.requests += self._workers(pool, work, own, demand, pool.name in no_spare_time)
            else:
                requests = self._nodes(pool, work, own, demand, spare)
                plan.requests += requests
                spare -= len(requests)
        return plan

    def work(self, shape: Shape) -> Work:
        """Pair a shape with the time that such a job is expected to take."""
        return Work(shape, shape.runtime_seconds or self._undeclared)

    def by_pool(self, backlog: Counter[Work], problems: list[str]) -> dict[Pool, Counter[Work]]:
        """Group jobs by their pool, and add to `problems` why some have none."""
        groups: dict[Pool, Counter[Work]] = {}
        for work, count in backlog.items():
            try:
                groups.setdefault(self.pools.of(work.shape), Counter())[work] = count
            except Unservable as error:
                if str(error) not in problems:
                    problems.append(str(error))
        return groups

    def room(self, request: Request, age: float = 0) -> Room:
        """Return what an allocation offers once it has run for `age` seconds."""
        walltime = request.walltime_seconds
        seconds = walltime - min(self._overhead, walltime / 4) - age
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
        )

    def horizon(self, backlog: Iterable[Work]) -> float:
        """Return the time in which work should be done: little more than its longest job takes."""
        longest = max((work.seconds for work in backlog), default=0)
        return max(SHORTEST_HORIZON, self._slack * longest)

    def walltime(self, pool: Pool, horizon: float) -> int:
        """Return the walltime of an allocation that is to work for `horizon` seconds."""
        limit = pool.largest.walltime_seconds
        wanted = 60 * math.ceil((horizon + self._overhead) / 60)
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
        self, pool: Pool, load: Load, horizon: float, others: Iterable[Shape] = ()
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
        memory = load.memory_mib
        shapes = (*(work.shape for work in load.taken), *others)
        if any(shape.memory_mib <= 1 and not shape.placement for shape in shapes):
            # Jobs that declare no memory get the share that goes with their CPUs.
            memory = max(memory, whole * cpus // (pool.largest.cpus or cpus) - RUNNER_MIB)
        if memory + RUNNER_MIB >= whole:
            return request
        return replace(request, memory_mib=memory, reserved_mib=memory + RUNNER_MIB)

    def as_written(self, scheduler: SlurmScheduler, demand: Demand, per_node: bool) -> Request:
        """Return an allocation of a spec's scheduler. On part of a node, torc chooses the CPUs."""
        own = {s: n for s, n in demand.unfinished.items() if s.scheduler in ("", scheduler.name)}
        largest = max(
            own, key=lambda shape: (bool(shape.scheduler), shape.num_cpus), default=Shape()
        )
        request = self.pools.of_scheduler(scheduler, largest)
        room = self.room(request)
        shapes = [shape for shape in own if room.admits(shape)]
        # A runner on each node could never gather the nodes for a job that spans several.
        spans_nodes = any(shape.num_nodes > 1 for shape in shapes)
        request = replace(request, worker_per_node=per_node and not spans_nodes)
        if request.cpu_request != "exact" or not shapes:
            return request
        room, backlog = room._replace(nodes=1), Counter({self.work(s): own[s] for s in shapes})
        load = fill(room, backlog, 0, fitting(room, backlog))
        load = load._replace(
            cpus=max(load.cpus, *(shape.num_cpus for shape in shapes)),
            memory_mib=max(load.memory_mib, *(shape.memory_mib for shape in shapes)),
        )
        return self.sized(Pool(request, shrinks=True, fixed_walltime=True), load, 0, shapes)

    def _backlog(self, demand: Demand) -> Counter[Work]:
        backlog: Counter[Work] = Counter()
        free = dict(demand.free_units)
        for shape, count in demand.ready.items():
            limits = [(name, amount) for name, amount in shape.limits if amount and name in free]
            admitted = min([count, *(max(free[name], 0) // amount for name, amount in limits)])
            for name, amount in limits:
                free[name] -= admitted * amount
            backlog[self.work(shape)._replace(endless=admitted < count)] = admitted
        return +backlog

    def _absorbs(self, allocation: Supply, backlog: Counter[Work]) -> bool:
        """Take out of the backlog what an allocation will run, and say if that is anything."""
        absorbed, age = False, allocation.age or 0
        for room in allocation.rooms:
            fits = fitting(room, +backlog)
            if allocation.age is None:
                fits = [work for work in fits if self._awaits(work, allocation)]
            planned = max(self.horizon(fits), allocation.request.horizon_seconds - age)
            horizon = planned if allocation.planned else room.seconds
            taken = fill(room, backlog, horizon, fits).taken
            backlog.subtract(taken)
            absorbed = absorbed or bool(taken)
        return absorbed

    def _awaits(self, work: Work, pending: Supply) -> bool:
        """Jobs are not left to wait for a GPU node, say, just because it could run them."""
        return not pending.planned or self._pool_name(work.shape) == pending.request.pool

    def _is_wanted(self, allocation: Supply, demand: Demand) -> bool:
        if allocation.age is not None:
            return True
        if allocation.planned and not allocation.request.is_persistent:
            return False
        # Whoever asked for it may have meant it for jobs that are not ready yet.
        return any(room.admits(shape) for room in allocation.rooms for shape in demand.unfinished)

    def _nodes(
        self, pool: Pool, backlog: Counter[Work], own: list[Supply], demand: Demand, spare: int
    ) -> list[Request]:
        if pool.room_for:
            holds_a_node = (one.age is None or one.request.cpus == pool.largest.cpus for one in own)
            spare = min(spare, pool.room_for - sum(holds_a_node))
        if spare <= 0:
            return []
        packed, needed = self.pack(pool, backlog, spare)
        crowding = max(1, needed / spare)
        unfinished = demand.unfinished
        later = {s: n for s, n in unfinished.items() if s in demand.later or s.limits}
        requests: list[Request] = []
        for load, horizon, copies in packed:
            room = self.room(self.sized(pool, load, horizon, unfinished))
            # Time costs nothing once a runner has left, and spares a chain the queue.
            to_come = sum(
                self.work(shape).seconds * count
                for shape, count in later.items()
                if room.admits(shape)
            )
            stretched = max(horizon, min(horizon * crowding + to_come, LONGEST_STRETCH))
            request = self.sized(pool, load, stretched, unfinished)
            request = replace(request, horizon_seconds=horizon)
            requests += [request] * min(copies, spare - len(requests))
        return requests

    def _workers(
        self,
        pool: Pool,
        backlog: Counter[Work],
        own: list[Supply],
        demand: Demand,
        no_spare_time: bool,
    ) -> list[Request]:
        limits = self._runner.pool
        spare = min(limits.launch_batch_size, limits.max_workers - len(own))
        needs = [
            (max(work.seconds for work in load.taken), horizon)
            for load, horizon, copies in self.pack(pool, backlog, spare).bins
            for _ in range(min(copies, spare))
        ]
        if (missing := limits.min_workers - len(own) - len(needs)) > 0:
            unfinished = [
                self.work(s) for s in demand.unfinished if self._pool_name(s) == pool.name
            ]
            needs += [(max(w.seconds for w in unfinished), self.horizon(unfinished))] * missing
        persistent = limits.min_workers - sum(one.request.is_persistent for one in own)
        # The queue has refused a worker with time to spare, and its limit cannot be asked.
        no_spare_time = no_spare_time and pool.largest.walltime_seconds == NO_LIMIT
        return [
            replace(
                pool.largest,
                walltime_seconds=math.ceil(longest)
                if no_spare_time
                else self.walltime(pool, horizon),
                is_persistent=number < persistent,
            )
            for number, (longest, horizon) in enumerate(needs[: max(spare, 0)])
        ]

    def _pools_with_floor(self, demand: Demand) -> list[Pool]:
        if not self._runner.pool.min_workers:
            return []
        unfinished = Counter(map(self.work, demand.unfinished))
        return [pool for pool in self.by_pool(unfinished, []) if pool.of_workers]

    def _pool_name(self, shape: Shape) -> str | None:
        try:
            return self.pools.of(shape).name
        except Unservable:
            return None


def _is_expiring(allocation: Supply, demand: Demand) -> bool:
    if not allocation.planned or not allocation.age or len(allocation.rooms) != 1:
        return False
    [room] = allocation.rooms
    runtimes = [shape.runtime_seconds for shape in demand.ready if room.admits(shape)]
    return not room.busy and min(runtimes, default=0) > room.longest_job
