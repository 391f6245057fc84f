"""Describes how far a workflow has come, without a look at single jobs."""

from collections import Counter
from typing import TYPE_CHECKING, NamedTuple

from torc.model.labels import covers
from torc.model.records import Queue, Runner, Workflow

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Ledger


class Status(NamedTuple):
    """How far a workflow has come, and who works on it."""

    workflow: Workflow
    queues: list[Queue]
    """Its unfinished jobs, counted by labels and shape."""
    runners: list[Runner]
    """The active ones that can serve it, daemons included."""
    ledger: "Ledger | None"
    """Its cluster allocations, if it ever had any."""

    @property
    def unserved_ready_labels(self) -> dict[str, int]:
        """How many jobs are ready, by comma-joined label set, that no active runner covers."""
        offered = {runner.offer.labels for runner in self._claiming}
        ready: Counter[tuple[str, ...]] = Counter()
        for queue in self.queues:
            if queue.labels and queue.ready:
                ready[queue.labels] += queue.ready
        return {
            ",".join(labels): count
            for labels, count in sorted(ready.items())
            if not any(covers(offer, labels) for offer in offered)
        }

    @property
    def most_seconds_left(self) -> float | None:
        """The longest time that an active runner has left, if all of them have an end time."""
        ends = [runner.claims_until for runner in self.runners]
        if not ends or None in ends:
            return None
        return max(0, max(filter(None, ends)) - self.workflow.read_at)

    @property
    def runtime_blocked(self) -> list[Queue]:
        """The queues whose ready jobs take longer than any runner with their labels has left."""
        blocked = []
        for queue in self.queues:
            if queue.ready and queue.shape.runtime_seconds:
                end = self.workflow.read_at + queue.shape.runtime_seconds
                able = [r for r in self._claiming if covers(r.offer.labels, queue.labels)]
                if able and all((runner.claims_until or end) < end for runner in able):
                    blocked.append(queue)
        return blocked

    @property
    def _claiming(self) -> list[Runner]:
        return [runner for runner in self.runners if not runner.is_draining]
