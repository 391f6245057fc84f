"""Reads which jobs hold each limit, and which wait for it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from torc.model.errors import NotFound
from torc.model.records import Job, Limit, Queue, Workflow
from torc.model.states import JobStatus
from torc.store import Store


class Holder(NamedTuple):
    """A running job, with how much of a limit it holds."""

    job: Job
    amount: int
    workflow: Workflow


class Waiters(NamedTuple):
    """The ready jobs of one queue, each of which needs more of a limit than is free."""

    queue: Queue
    amount: int
    workflow: Workflow


class LimitUse(NamedTuple):
    """A limit with the jobs that hold it, the longest first, and those that wait for it."""

    limit: Limit
    holders: list[Holder]
    waiters: list[Waiters]


def read_limit_uses(store: Store) -> list[LimitUse]:
    """List the limits by name, each with its holders and waiters."""
    uses = {limit.name: LimitUse(limit, [], []) for limit in store.limits.list()}
    needing = list(_needing_limits(store)) if uses else []
    for name, holders in _holders(store, needing).items():
        if name in uses:
            uses[name].holders.extend(holders)
    for workflow, queues in needing:
        for queue in queues:
            for name, amount in queue.shape.limits:
                use = uses.get(name)
                if use and queue.ready and use.limit.used + amount > use.limit.total:
                    use.waiters.append(Waiters(queue, amount, workflow))
    return list(uses.values())


def read_holders(store: Store) -> dict[str, list[Holder]]:
    """Read, by the name of each limit that is in use, the jobs that hold it, the longest first."""
    return _holders(store, _needing_limits(store))


def _needing_limits(store: Store) -> Iterator[tuple[Workflow, list[Queue]]]:
    for workflow in store.workflows.all():
        if workflow.counts[JobStatus.RUNNING] or workflow.counts[JobStatus.READY]:
            with suppress(NotFound):  # It was deleted meanwhile.
                queues = store.workflows.queues(workflow.id)
                if limited := [queue for queue in queues if queue.shape.limits]:
                    yield workflow, limited


def _holders(
    store: Store, needing: Iterable[tuple[Workflow, list[Queue]]]
) -> dict[str, list[Holder]]:
    running: list[tuple[Job, Workflow]] = []
    for workflow, _ in needing:
        with suppress(NotFound):
            running += ((job, workflow) for job in store.jobs.running(workflow.id))
    holders = defaultdict(list)
    for job, workflow in sorted(running, key=lambda pair: pair[0].started_at or 0):
        for name, amount in job.profile.shape.limits:
            holders[name].append(Holder(job, amount, workflow))
    return dict(holders)
