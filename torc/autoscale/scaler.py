"""Keeps a workflow's allocations in line with its jobs, one step at a time.

`submit`, `watch`, `run --runner`, the runners themselves and the supervisor all take such steps.
"""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from torc.autoscale.allocations.ledger import Allocation, Ledger, Scope
from torc.autoscale.allocations.tracker import Allocations, Listings
from torc.autoscale.planning.demand import Demand, Supply, timeouts_of
from torc.autoscale.planning.descriptions import describe_request
from torc.autoscale.planning.packing import SHORTEST_JOB, Room
from torc.autoscale.planning.planner import Plan, Planner
from torc.autoscale.planning.pools import Pools
from torc.model.records import Job, Queue, Runner, Workflow
from torc.model.resources import Shape
from torc.schedulers.errors import SchedulerError
from torc.store import Store
from torc.util.text import counted

_LONGEST_OVERSTATEMENT = 300
"""How much more time than the planner counts on a runner may offer, as it starts."""

log = logging.getLogger(__name__)


class Step(NamedTuple):
    """What one step of the scaler found and did."""

    workflow: Workflow
    ledger: Ledger
    submitted: list[Allocation]
    problems: list[str]
    """Why some ready jobs get no allocation, and will not without the user's help."""
    is_unfinished: bool = False
    """Whether allocations are still to be asked for: after a delay, or in the next batch."""


def cancel_allocations(store: Store, workflow_id: int) -> int:
    """Cancel all of a workflow's allocations, and return how many there were."""
    allocations = Allocations(store, workflow_id)
    if any(allocation.id is None for allocation in allocations.ledger.live):
        allocations.refresh(must_ask=True)
    return allocations.cancel([allocation.number for allocation in allocations.ledger.live])


def demand_of(queues: Iterable[Queue], running: Sequence[Job], store: Store) -> Demand:
    """Count a workflow's unlabeled jobs by shape and state."""
    demand = Demand(running=Counter(job.profile.shape for job in running if not job.profile.labels))
    for queue in queues:
        if not queue.labels:
            demand.ready[queue.shape] = queue.ready
            demand.later[queue.shape] = queue.unfinished - queue.ready - demand.running[queue.shape]
    demand.ready, demand.later = +demand.ready, +demand.later
    if any(shape.limits for shape in demand.ready):
        demand.free_units = free_units(store)
    return demand


def free_units(store: Store) -> dict[str, int]:
    """Return what is left of each counted limit."""
    return {limit.name: limit.total - limit.used for limit in store.limits.list()}


class Scaler:
    """Submits the allocations that a workflow lacks, and cancels those that it does not need."""

    def __init__(self, store: Store, workflow_id: int, listings: Listings | None = None) -> None:
        self._store = store
        self.workflow_id = workflow_id
        self.allocations = Allocations(store, workflow_id, listings)
        self._planner: Planner | None = None
        self._timeouts: dict[Shape, float] = {}
        self._looked_at, self._total_jobs = 0.0, 0

    def step(self, scope: Scope) -> Step:
        """Refresh the ledger, then submit and cancel for the jobs within `scope`."""
        ledger = self.allocations.refresh()
        workflow = self._store.workflows.get(self.workflow_id)
        if ledger.site is None or workflow.is_changing or not workflow.is_started:
            return Step(workflow, ledger, [], [])
        if workflow.is_complete:
            if workflow.is_canceled:
                self._cancel([one.number for one in ledger.live], even_if_started=True)
            elif not workflow.settings.compute_node_ignore_workflow_completion:
                self._cancel([one.number for one in ledger.live])
            return Step(workflow, self.allocations.ledger, [], [])
        try:
            self.allocations.give_up_on_excess()
        except SchedulerError as error:
            log.warning("Cannot cancel allocations: %s", error)
        if scope == "none":
            return Step(workflow, self.allocations.ledger, [], [])
        plan = self._plan(workflow, scope)
        submitted = self._submit(plan, workflow.read_at)
        self._cancel(plan.unneeded)
        self._drain(plan.idle)
        ledger = self.allocations.ledger
        paused = {pool for pool, failure in ledger.failures.items() if failure.is_paused}
        wanted = {request.pool for request in plan.requests}
        problems = plan.problems + (ledger.pauses if wanted & paused else [])
        return Step(workflow, ledger, submitted, problems, bool(wanted - paused))

    def planner(self, workflow: Workflow) -> Planner:
        """Return a planner for the workflow's present site."""
        ledger, known = self.allocations.ledger, self._planner
        assert ledger.site
        is_old = workflow.read_at - self._looked_at > ledger.site.runner.query_interval
        if known is None or is_old or workflow.total_jobs != self._total_jobs:
            self._timeouts = timeouts_of(self._store.jobs.profiles(self.workflow_id).values())
            self._looked_at, self._total_jobs = workflow.read_at, workflow.total_jobs
        basis = ledger.site, ledger.placements, self._timeouts
        if (
            known is None
            or (known.pools.site, known.pools.placements, known.pools.timeouts) != basis
            or (known.pools.discovery_failed and is_old)
        ):
            schedulers = [row.value for row in self._store.schedulers.all(self.workflow_id)]
            pools = Pools(ledger.site, workflow.settings, schedulers, *basis[1:])
            self._planner = known = Planner(pools)
        return known

    def demand(self) -> Demand:
        """Count the workflow's unlabeled jobs."""
        running = self._store.jobs.running(self.workflow_id)
        return demand_of(self._store.workflows.queues(self.workflow_id), running, self._store)

    def supply(self, workflow: Workflow, running: Sequence[Job]) -> list[Supply]:
        """Describe the live allocations, with the `running` jobs in them."""
        planner, now = self.planner(workflow), workflow.read_at
        busy: dict[int | None, list[tuple[Shape, float]]] = {}
        for job in running:
            busy.setdefault(job.runner_id, []).append(_remaining(job, planner, now))
        return [self._supply(one, planner, busy, now) for one in self.allocations.ledger.live]

    def _plan(self, workflow: Workflow, scope: Scope) -> Plan:
        # Ready jobs are counted last, so that one that starts meanwhile is not counted twice.
        running = self._store.jobs.running(self.workflow_id)
        demand = demand_of(self._store.workflows.queues(self.workflow_id), running, self._store)
        demand.may_grow = any(job.details.lineage for job in running)
        supply = self.supply(workflow, running if demand.ready else ())
        if scope == "tagged":
            demand = demand.of_placements()
            supply = [one for one in supply if one.request.placement]
        return self.planner(workflow).plan(demand, supply, self.allocations.ledger.ceilings)

    def _supply(
        self,
        allocation: Allocation,
        planner: Planner,
        busy: dict[int | None, list[tuple[Shape, float]]],
        now: float,
    ) -> Supply:
        request = allocation.request
        age = None if allocation.started_at is None else max(now - allocation.started_at, 0)
        room = planner.room(request, age or 0)
        own = self.allocations.runners.get(allocation.id, ())
        awaited = (request.nodes if request.worker_per_node else 1) - len(own)
        rooms = [
            _as_offered(room, runner, now)._replace(busy=tuple(busy.get(runner.id, ())))
            for runner in own
            if runner.is_active and not runner.is_draining
        ]
        rooms = [] if allocation.is_unreachable else rooms + [room] * awaited
        is_idle = awaited <= 0 and not any(runner.in_use.jobs for runner in own)
        return Supply(allocation.number, request, not allocation.origin, tuple(rooms), age, is_idle)

    def _submit(self, plan: Plan, now: float) -> list[Allocation]:
        submitted, expected = [], self.allocations.ledger.submitted
        refused = set()
        for request in plan.requests:
            failure = self.allocations.ledger.failures.get(request.pool)
            if request.pool in refused or (
                failure and (failure.is_paused or failure.retry_at > now)
            ):
                continue
            ceilings = self.allocations.ledger.ceilings
            try:
                # The plan holds only as long as nobody else has submitted anything.
                allocation = self.allocations.submit(
                    request,
                    lambda ledger, count=expected: ledger.submitted == count,  # type: ignore[misc]
                )
            except SchedulerError as error:
                if self.allocations.ledger.ceilings != ceilings:
                    log.info("Asking for less than %s: %s", describe_request(request), error)
                else:
                    log.warning("Cannot submit an allocation for %s: %s", request.pool, error)
                refused.add(request.pool)
                # One that the scheduler's check refused was never counted.
                expected = min(expected + 1, self.allocations.ledger.submitted)
            else:
                if allocation is None:
                    break
                log.info("Submitted allocation %s: %s", allocation.id, describe_request(request))
                submitted.append(allocation)
                expected += 1
        return submitted

    def _drain(self, numbers: Sequence[int]) -> None:
        """Tell idle runners to leave, or they would hold their nodes until they time out."""
        for allocation in self.allocations.ledger.live:
            if allocation.number in numbers:
                for runner in self.allocations.runners.get(allocation.id, ()):
                    self._store.runners.drain(runner.id)

    def _cancel(self, numbers: Sequence[int], *, even_if_started: bool = False) -> None:
        if not numbers:
            return
        live = self.allocations.refresh(may_ask=False).live
        chosen = [one.number for one in live if even_if_started or one.state == "pending"]
        try:
            if count := self.allocations.cancel(set(numbers) & set(chosen)):
                log.info("Canceled %s that no job needs", counted(count, "allocation"))
        except SchedulerError as error:
            log.warning("Cannot cancel allocations: %s", error)


def _remaining(job: Job, planner: Planner, now: float) -> tuple[Shape, float]:
    """Return a job's shape and time to go. One that is overdue should take as long again."""
    work, elapsed = planner.work(job.profile.shape), now - (job.started_at or now)
    whole = max(work.seconds, SHORTEST_JOB)
    return work.shape, whole - elapsed if elapsed < whole else elapsed


def _as_offered(room: Room, runner: Runner, now: float) -> Room:
    """Correct a room by its runner's offer, since the grant may differ from the plan."""
    capacity = runner.offer.capacity
    left = (runner.claims_until or 0) - now
    if runner.claims_until and left > room.longest_job + _LONGEST_OVERSTATEMENT:
        room = room._replace(seconds=left, longest_job=left)  # Its time limit has been raised.
    return room._replace(
        cpus=capacity.num_cpus or math.inf,
        memory_mib=capacity.memory_mib or math.inf,
        gpus=capacity.num_gpus,
        nodes=capacity.num_nodes,
        slots=capacity.max_parallel_jobs or math.inf,
    )
