"""Stores when jobs, files and user data were edited, for judging results that have no digests."""

from typing import Literal

from torc.store.connection.broker import Broker
from torc.store.jobs.cutoffs import Cutoffs
from torc.store.layout.clock import read_clock
from torc.store.workflows.documents import Documents

Edited = Literal["job", "file", "user_data"]


class EditTimes:
    """The time of the last edit of each job or row, by the broker's clock."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._documents = Documents(broker)

    def note(
        self, workflow_id: int, kind: Edited, position: int, moment: float | None = None
    ) -> None:
        """Remember that attempts which began before that moment, or now, used something else."""
        moment = moment or read_clock(self._broker.call("TIME"))
        self._documents.update(workflow_id, f"edited:{kind}:{position}", float, lambda _: moment)
        if kind == "job":
            Cutoffs(self._broker).withdraw(workflow_id, position)

    def all(self, workflow_id: int, kind: Edited) -> dict[int, float]:
        """Read the times for one kind, by position."""
        times = self._documents.all(workflow_id, f"edited:{kind}:", float)
        return {int(name.rpartition(":")[2]): moment for name, moment in times.items()}
