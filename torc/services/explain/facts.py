"""What is known of one workflow. Each fact is read once, and only if an answer needs it."""

from functools import cached_property
from typing import TYPE_CHECKING

from torc.model.records import Limit, Queue, Runner, Workflow
from torc.store import Store
from torc.store.layout.state_codes import JobStates

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Ledger

_SILENT_SECONDS = 45
"""More than two of a runner's heartbeats."""


def is_claiming(runner: Runner) -> bool:
    return not (runner.is_draining or runner.note)


class Facts:
    """Pass what has been read already. `runners` are the active ones that can serve it."""

    def __init__(
        self,
        store: Store,
        workflow: Workflow,
        queues: list[Queue] | None = None,
        runners: list[Runner] | None = None,
        ledger: "Ledger | None" = None,
    ) -> None:
        self.store, self.workflow = store, workflow
        if queues is not None:
            self.queues = queues
        if runners is not None:
            self.runners = runners
        if ledger is not None:
            self.ledger = ledger

    @cached_property
    def queues(self) -> list[Queue]:
        return self.store.workflows.queues(self.workflow.id)

    @cached_property
    def runners(self) -> list[Runner]:
        return self.store.runners.active(self.workflow.id)

    @cached_property
    def all_runners(self) -> list[Runner]:
        """With those that serve another workflow."""
        return self.store.runners.active()

    @cached_property
    def ledger(self) -> "Ledger":
        from torc.autoscale.allocations.ledger import read_ledger

        return read_ledger(self.store, self.workflow.id)

    @cached_property
    def limits(self) -> dict[str, Limit]:
        return {limit.name: limit for limit in self.store.limits.list()}

    @cached_property
    def states(self) -> JobStates:
        return self.store.jobs.states(self.workflow.id)

    @cached_property
    def untaken(self) -> list[Queue]:
        """The queues with ready jobs that no runner would take, however long they waited."""
        ready = [queue for queue in self.queues if queue.ready]
        claiming = list(filter(is_claiming, self.runners))
        unfit = set(self.store.runners.stranded_queues(ready, claiming))
        return [queue for queue in ready if queue in unfit or self.exceeds_limit(queue)]

    def exceeds_limit(self, queue: Queue) -> bool:
        return any(
            name not in self.limits or amount > self.limits[name].total
            for name, amount in queue.shape.limits
        )

    def since(self, time: float) -> float:
        return self.workflow.read_at - time

    def is_silent(self, runner: Runner) -> bool:
        return self.since(runner.seen_at) > _SILENT_SECONDS
