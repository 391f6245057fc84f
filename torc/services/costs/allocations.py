"""Compares the core-hours that a workflow's allocations were granted with those spent in jobs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torc.autoscale.allocations.ledger import Allocation
from torc.autoscale.allocations.tracker import Allocations
from torc.model.records import Runner
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store


class AllocationUse(NamedTuple):
    """What one allocation was granted, and how much of it was in jobs."""

    id: str
    """The scheduler's."""
    is_live: bool
    nodes: int
    cpus: int
    """On all of its nodes together."""
    seconds: float
    is_from_scheduler: bool
    """Whether the scheduler told its end. Otherwise that is when its last runner ended."""
    attempts: int
    core_seconds_in_jobs: float
    """The CPUs that its attempts asked for, times how long they ran."""

    @property
    def core_seconds(self) -> float:
        """The core-seconds that the allocation was granted."""
        return self.cpus * self.seconds


def allocation_usage(store: Store, workflow_id: int) -> list[AllocationUse]:
    """Return what each allocation that has started was granted and has spent, over all runs."""
    allocations = Allocations(store, get_workflow(store, workflow_id).id)
    ledger = allocations.refresh(must_ask=True, in_passing=True)
    recorded = {one.id: one for one in ledger.allocations if one.id}
    now = get_workflow(store, workflow_id).read_at
    runners: dict[str, list[Runner]] = defaultdict(list)
    for runner in store.runners.of(workflow_id):
        if runner.offer.allocation and runner.offer.workflow_id == workflow_id:
            runners[runner.offer.allocation].append(runner)
    work = _Work(store, workflow_id, now)
    uses = []
    for scheduler_id in dict.fromkeys([*runners, *recorded]):
        own = runners[scheduler_id]
        if span := _span(recorded.get(scheduler_id), own, work, now):
            start, end, is_from_scheduler = span
            uses.append(
                AllocationUse(
                    scheduler_id,
                    end == now,
                    *_size(recorded.get(scheduler_id), own),
                    max(end - start, 0),
                    is_from_scheduler,
                    sum(work.attempts[runner.id] for runner in own),
                    sum(work.core_seconds[runner.id] for runner in own),
                )
            )
    return uses


class _Work:
    """Adds up the attempts of a workflow, ended and running, by the id of their runner."""

    def __init__(self, store: Store, workflow_id: int, now: float) -> None:
        self.attempts: Counter[int] = Counter()
        self.core_seconds: dict[int, float] = defaultdict(float)
        self.last_end: dict[int, float] = defaultdict(float)
        unrecorded = defaultdict(list)
        for result in store.results.read(workflow_id):
            runner_id, seconds = result.runner_id, result.measures.exec_seconds
            self.last_end[runner_id] = max(self.last_end[runner_id], result.started_at + seconds)
            if shape := result.requested:
                self._add(runner_id, shape.num_cpus * shape.num_nodes, seconds)
            else:
                unrecorded[result.index].append((runner_id, seconds))
        for job in store.jobs.running(workflow_id):
            unrecorded[job.index].append((job.runner_id or 0, now - (job.started_at or now)))
        for job in store.jobs.read(workflow_id, list(unrecorded)):
            needs = job.profile.requirement
            for runner_id, seconds in unrecorded[job.index]:
                self._add(runner_id, needs.num_cpus * needs.num_nodes, max(seconds, 0))

    def _add(self, runner_id: int, cpus: int, seconds: float) -> None:
        self.attempts[runner_id] += 1
        self.core_seconds[runner_id] += cpus * seconds


def _span(
    allocation: Allocation | None, runners: Sequence[Runner], work: _Work, now: float
) -> tuple[float, float, bool] | None:
    """Return an allocation's start and end, and whether the scheduler told them."""
    start = allocation.charged_from if allocation else None
    if allocation and start and allocation.charged_until:
        return start, allocation.charged_until, True
    if not runners:
        # Its setup is running, or it failed and the scheduler has since forgotten when.
        return (
            (start, now if allocation.is_live else start, False) if allocation and start else None
        )

    def end_of(runner: Runner) -> float:
        if runner.is_active:
            return now
        # Any other end is stored when it is noticed, which may be days later.
        left_at = runner.ended_at if runner.status == "left" else None
        return left_at or max(runner.seen_at, work.last_end[runner.id])

    start = start or min(runner.started_at for runner in runners)
    return start, max(map(end_of, runners)), False


def _size(allocation: Allocation | None, runners: Sequence[Runner]) -> tuple[int, int]:
    """Return an allocation's nodes and CPUs."""
    if allocation and allocation.granted_cpus and allocation.granted_nodes:
        return allocation.granted_nodes, allocation.granted_cpus
    # An allocation that was requeued has had its runners more than once.
    capacities = [runner.offer.capacity for runner in runners]
    if allocation and not allocation.request.worker_per_node:
        capacities = capacities[-1:]
    elif allocation:
        capacities = capacities[-allocation.request.nodes :]
    nodes = sum(each.num_nodes for each in capacities)
    return nodes, sum((each.num_cpus or 0) * each.num_nodes for each in capacities)
