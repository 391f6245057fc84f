"""Works out what a cancel of some jobs would take with it."""

from collections.abc import Iterable
from typing import NamedTuple

from torc.store import Store


class CancelPreview(NamedTuple):
    """The positions of the jobs that a cancel would end."""

    chosen: list[int]
    """Those of the chosen jobs that are unfinished."""
    dependents: list[int]
    """The others, which are canceled because they depend on one of those."""


def preview_cancel(store: Store, workflow_id: int, indexes: Iterable[int]) -> CancelPreview:
    """Say which jobs would end if those at these positions were canceled now."""
    states = store.jobs.states(workflow_id)
    chosen = set(filter(states.is_unfinished, indexes))
    reached = store.jobs.canceled_with(workflow_id, store.jobs.dependencies(workflow_id), chosen)
    return CancelPreview(sorted(chosen), sorted(filter(states.is_unfinished, reached - chosen)))
