"""Reads and changes the kinds of Slurm allocation that a workflow defines."""

from operator import attrgetter

from msgspec.structs import replace

from torc.model.errors import Conflict, InvalidInput
from torc.model.records import Row
from torc.model.workflow import SlurmScheduler
from torc.services.workflows.tables import Rows, refuse_used
from torc.store import Store


class Schedulers(Rows[SlurmScheduler]):
    """The table of schedulers. Jobs and actions know theirs by name, so none is renamed."""

    def __init__(self, store: Store) -> None:
        super().__init__(store, store.schedulers)

    def add(self, workflow_id: int, value: SlurmScheduler) -> Row[SlurmScheduler]:
        """Add a scheduler and return its row. One without a name is named as in a spec."""
        name = value.name or f"scheduler_{self._table.column.size(workflow_id) + 1}"
        return super().add(workflow_id, replace(value, name=name))

    def _refuse_used(self, row: Row[SlurmScheduler]) -> None:
        refuse_used(self._store, row, "scheduler", attrgetter("scheduler"))
        for action in self._store.actions.all(row.workflow_id):
            if action.value.scheduler == row.value.name:
                raise Conflict(f"action {action.id} uses {row.value.name!r}")

    def _replace(self, old: Row[SlurmScheduler], new: Row[SlurmScheduler]) -> None:
        if new.value.name != old.value.name:
            raise InvalidInput("a scheduler cannot be renamed: jobs and actions know it by name")
        self._table.update([new])
