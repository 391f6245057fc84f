"""Decides which allocations a workflow should have. It calls neither broker nor scheduler."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from torc.autoscale.allocations.ledger import Ceiling
from torc.autoscale.planning import reasons
from torc.autoscale.planning.demand import Demand, Supply
from torc.autoscale.planning.packing import Load, Work, fill, fitting
from torc.autoscale.planning.pool import Pool
from torc.autoscale.planning.pools import Unservable
from torc.autoscale.planning.sizing import LONGEST_STRETCH, Sizer
from torc.model.resources import Shape
from torc.model.workflow import WorkflowSettings
from torc.schedulers.request import Request

_DEFAULT_WAIT = WorkflowSettings("").compute_node_wait_for_new_jobs_seconds


@dataclass
class Plan:
    """The changes that would bring a workflow's allocations in line with its jobs."""

    requests: list[Request] = field(default_factory=list)
    reasons: dict[Request, list[str]] = field(default_factory=dict)
    """Why each request has its size and its walltime."""
    unneeded: list[int] = field(default_factory=list)
    """The keys of pending allocations that would find nothing to do."""
    idle: list[int] = field(default_factory=list)
    """The keys of running allocations that will get no more jobs."""
    problems: list[str] = field(default_factory=list)
    """Why some ready jobs can have no allocation."""


class Planner(Sizer):
    """Counts the allocations that a workflow's jobs need, beside those that it has."""

    def plan(
        self,
        demand: Demand,
        supply: Collection[Supply] = (),
        ceilings: Mapping[str, Ceiling] | None = None,
    ) -> Plan:
        """Weigh jobs against the allocations that exist. A pool stays below its ceiling."""
        plan = Plan()
        backlog = self._backlog(demand)
        kept = []
        for allocation in sorted(supply, key=lambda one: (one.age is None, one.planned, one.key)):
            if self._absorbs(allocation, backlog) or self._is_wanted(allocation, demand):
                kept.append(allocation)
            else:
                plan.unneeded.append(allocation.key)
        plan.idle = [one.key for one in kept if _is_in_the_way(one, demand)]
        plan.idle += self._surplus(kept, demand)
        by_pool = self._by_pool(+backlog, plan.problems, ceilings or {})
        for pool in self._pools_with_floor(demand, ceilings or {}):
            by_pool.setdefault(pool, Counter())
        spare = self.pools.site.hpc.max_allocations
        spare -= sum(not self.pools.backend.is_worker(one.request) for one in kept)

        def urgency(pool: Pool) -> tuple[int, int]:
            """A pool with little to do comes first, so that a large one cannot use up the cap.

            Below a ceiling, the smallest requests do, since the first refusal ends a round.
            """
            has_ceiling = pool.name in (ceilings or {})
            return has_ceiling * (pool.largest.memory_mib or 0), by_pool[pool].total()

        for pool in sorted(by_pool, key=urgency):
            own = [one for one in kept if one.request.pool == pool.name]
            if pool.of_workers:
                self._add_workers(plan, pool, by_pool[pool], own, demand)
            else:
                before = len(plan.requests)
                self._add_nodes(plan, pool, by_pool[pool], own, demand, spare)
                kept += (Supply(-1, request, True, ()) for request in plan.requests[before:])
                spare -= len(plan.requests) - before
        return plan

    def _by_pool(
        self, backlog: Counter[Work], problems: list[str], ceilings: Mapping[str, Ceiling]
    ) -> dict[Pool, Counter[Work]]:
        """Group jobs by their pool, and add to `problems` why some have none."""
        groups: dict[Pool, Counter[Work]] = {}
        for work, count in backlog.items():
            try:
                pool = self.pools.of(work.shape)
            except Unservable as error:
                if str(error) not in problems:
                    problems.append(str(error))
                continue
            if ceiling := ceilings.get(pool.name):
                pool = pool.below(ceiling, work.shape)
            if pool.shrinks and not work.shape.runtime_seconds:
                # Their sizes are generous guesses, which must not spread to other allocations.
                pool = pool.with_requests(undeclared="only")
            groups.setdefault(pool, Counter())[work] = count
        return groups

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
        if pending.request.undeclared == "only" and work.shape.runtime_seconds:
            return False
        return not pending.planned or self._pool_name(work.shape) == pending.request.pool

    def _is_wanted(self, allocation: Supply, demand: Demand) -> bool:
        if allocation.age is not None:
            return True
        if allocation.planned and not allocation.request.is_persistent:
            return False
        # Whoever asked for it may have meant it for jobs that are not ready yet.
        return any(room.admits(shape) for room in allocation.rooms for shape in demand.unfinished)

    def _surplus(self, supply: Collection[Supply], demand: Demand) -> Iterator[int]:
        """Yield the idle allocations that the jobs which are still to come would not need."""
        workflow = self.pools.workflow
        may_grow = demand.may_grow or workflow.compute_node_ignore_workflow_completion
        if may_grow or workflow.compute_node_wait_for_new_jobs_seconds != _DEFAULT_WAIT:
            return
        to_come = Counter({self.work(shape): count for shape, count in demand.later.items()})
        for one in sorted(supply, key=lambda one: one.is_idle):
            if one.age is None:
                continue
            emptied = tuple(room._replace(busy=()) for room in one.rooms)
            is_needed = self._absorbs(one._replace(rooms=emptied), to_come) or any(
                room.admits(shape) for room in one.rooms for shape in demand.ready
            )
            is_torcs = one.planned and not self.pools.backend.is_worker(one.request)
            if one.is_idle and one.rooms and is_torcs and not is_needed:
                yield one.key

    def _add_nodes(
        self,
        plan: Plan,
        pool: Pool,
        backlog: Counter[Work],
        own: list[Supply],
        demand: Demand,
        spare: int,
    ) -> None:
        kinds = pool.free_nodes(own, spare)
        places, crowding = min(spare, sum(free for _, free in kinds)), 0.0
        undeclared = [shape for shape in demand.unfinished if not shape.runtime_seconds]
        # While such jobs are only still to come, one allocation suits them, to spare them a queue.
        must_suit = all(one.request.undeclared == "never" for one in own) and any(
            shape not in demand.ready and self._pool_name(shape) == pool.name
            for shape in undeclared
        )
        for kind, free in kinds:
            packed, needed = self.pack(kind, backlog, min(free, spare))
            crowding = crowding or max(1, needed / max(places, 1)) * bool(packed)
            for load, horizon, copies in packed:
                for _ in range(min(copies, free, spare)):
                    is_open = must_suit or not (undeclared and kind.shrinks)
                    is_open = is_open or kind.largest.undeclared == "only"
                    chosen = kind if is_open else kind.with_requests(undeclared="never")
                    self._add_node(plan, chosen, load, horizon, horizon * crowding, demand)
                    backlog = backlog - load.taken
                    free, spare, must_suit = free - 1, spare - 1, False

    def _add_node(
        self, plan: Plan, pool: Pool, load: Load, horizon: float, share: float, demand: Demand
    ) -> None:
        """Add an allocation for a load. `share` is its part of the work that is ready."""
        room = self.room(self.sized(pool, load, horizon, demand.unfinished))
        claimable = {shape: n for shape, n in demand.unfinished.items() if room.admits(shape)}
        # Time costs nothing once a runner has left, and spares a chain the queue.
        to_come = sum(
            self.work(shape).seconds * count
            for shape, count in claimable.items()
            if shape in demand.later or shape.limits
        )
        times = reasons.Times(
            horizon,
            stretched=max(horizon, min(share + to_come, LONGEST_STRETCH)),
            timeout=max((self.pools.timeouts.get(shape, 0) for shape in claimable), default=0),
        )
        request = replace(self.sized(pool, load, max(times), claimable), horizon_seconds=horizon)
        plan.requests.append(request)
        if request not in plan.reasons:
            plan.reasons[request] = reasons.explain(self, pool, request, load.taken, times)

    def _add_workers(
        self, plan: Plan, pool: Pool, backlog: Counter[Work], own: list[Supply], demand: Demand
    ) -> None:
        limits = self._runner.pool
        spare = min(limits.launch_batch_size, limits.max_workers - len(own))
        loads = [
            load.taken
            for load, _, copies in self.pack(pool, backlog, spare).bins
            for _ in range(min(copies, spare))
        ]
        shapes = [shape for shape in demand.unfinished if self._pool_name(shape) == pool.name]
        loads += [Counter(map(self.work, shapes))] * (limits.min_workers - len(own) - len(loads))
        persistent = limits.min_workers - sum(one.request.is_persistent for one in own)
        timeout = max((self.pools.timeouts.get(shape, 0) for shape in shapes), default=0)
        for number, jobs in enumerate(loads[: max(spare, 0)]):
            times = reasons.Times(self.horizon(jobs), timeout=timeout)
            request = replace(
                pool.largest,
                walltime_seconds=self.walltime(pool, max(times)),
                is_persistent=number < persistent,
            )
            plan.requests.append(request)
            plan.reasons[request] = reasons.explain(self, pool, request, jobs, times)

    def _pools_with_floor(self, demand: Demand, ceilings: Mapping[str, Ceiling]) -> list[Pool]:
        if not self._runner.pool.min_workers:
            return []
        unfinished = Counter(map(self.work, demand.unfinished))
        return [pool for pool in self._by_pool(unfinished, [], ceilings) if pool.of_workers]

    def _pool_name(self, shape: Shape) -> str | None:
        try:
            return self.pools.of(shape).name
        except Unservable:
            return None


def _is_in_the_way(allocation: Supply, demand: Demand) -> bool:
    """Say whether an idle allocation can take none of the ready jobs that need its place."""
    if not allocation.planned or not allocation.age or len(allocation.rooms) != 1:
        return False
    [room] = allocation.rooms
    waiting = [shape for shape in demand.ready if room._replace(declared_only=False).admits(shape)]
    is_open = (room.admits(one) and one.runtime_seconds <= room.longest_job for one in waiting)
    return bool(waiting) and not room.busy and not any(is_open)
