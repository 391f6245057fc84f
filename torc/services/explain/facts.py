"""Reads what explanations need of one workflow: each fact once, and only when it is asked for."""

from functools import cache, cached_property, partial
from typing import TYPE_CHECKING

from torc.model.records import Limit, Queue, Runner, Workflow
from torc.services.fleet.limit_use import read_holders
from torc.store import Store
from torc.store.layout.state_codes import JobStates

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Ledger


def is_claiming(runner: Runner) -> bool:
    """Whether a runner takes new jobs."""
    return not (runner.is_draining or runner.note)


class Facts:
    """What is known of one workflow. Pass in what has been read already."""

    def __init__(
        self,
        store: Store,
        workflow: Workflow,
        queues: list[Queue] | None = None,
        runners: list[Runner] | None = None,
        ledger: "Ledger | None" = None,
    ) -> None:
        self.store, self.workflow = store, workflow
        self.limit_holders = cache(partial(read_holders, store))
        """Reads the jobs of all workflows that hold limits. Several `Facts` may share it."""
        if queues is not None:
            self.queues = queues
        if runners is not None:
            self.runners = runners
        if ledger is not None:
            self.ledger = ledger

    @cached_property
    def queues(self) -> list[Queue]:
        """The workflow's unfinished jobs, counted by labels and shape."""
        return self.store.workflows.queues(self.workflow.id)

    @cached_property
    def runners(self) -> list[Runner]:
        """The active runners that can serve it."""
        return self.store.runners.active(self.workflow.id)

    @cached_property
    def all_runners(self) -> list[Runner]:
        """The active runners, with those that serve another workflow."""
        return self.store.runners.active()

    @cached_property
    def ledger(self) -> "Ledger":
        """The workflow's cluster allocations."""
        from torc.autoscale.allocations.progress import recent_ledger

        return recent_ledger(self.store, self.workflow)

    @cached_property
    def limits(self) -> dict[str, Limit]:
        """The namespace's limits, by name."""
        return {limit.name: limit for limit in self.store.limits.list()}

    @cached_property
    def states(self) -> JobStates:
        """The state of each of its jobs."""
        return self.store.jobs.states(self.workflow.id)

    @cached_property
    def without_runner(self) -> list[Queue]:
        """The queues with ready jobs that no runner would take, however long they waited."""
        ready = [queue for queue in self.queues if queue.ready]
        claiming = list(filter(is_claiming, self.runners))
        unfit = set(self.store.runners.stranded_queues(ready, claiming))
        return [queue for queue in ready if queue in unfit or self.exceeds_limit(queue)]

    def exceeds_limit(self, queue: Queue) -> bool:
        """Whether a queue's jobs need more of a limit than there is in all."""
        return any(
            name not in self.limits or amount > self.limits[name].total
            for name, amount in queue.shape.limits
        )

    def since(self, time: float) -> float:
        """Return the seconds from a time until the workflow was read."""
        return self.workflow.read_at - time
