"""Reads, drains and evicts runners, and sets the limits that they share."""

from typing import TYPE_CHECKING

from torc.model.errors import Conflict, InvalidInput
from torc.model.records import Limit, Runner
from torc.services.checks import as_stored, checked_id
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store

if TYPE_CHECKING:
    from torc.autoscale.allocations.ledger import Allocation


def get_runner(store: Store, runner_id: int) -> Runner:
    """Return a runner, whether it is active or has ended."""
    return store.runners.get(checked_id(runner_id, "runner"))


def read_runners(store: Store, runner_ids: list[int]) -> list[Runner]:
    """List those of these runners that the broker still knows."""
    return store.runners.read(runner_ids)


def list_allocations(store: Store, workflow_id: int) -> "list[Allocation]":
    """List the cluster allocations that were ever submitted for a workflow."""
    from torc.autoscale.allocations.ledger import read_ledger

    return list(read_ledger(store, workflow_id).allocations)


def list_runners(store: Store, workflow_id: int | None = None) -> list[Runner]:
    """List the runners that served a workflow or could now; without one, all that are active."""
    runners = store.runners
    if workflow_id is None:
        return runners.active()
    get_workflow(store, workflow_id)
    found = {each.id: each for each in runners.of(workflow_id) + runners.active(workflow_id)}
    return [found[runner_id] for runner_id in sorted(found)]


def drain(store: Store, runner_id: int) -> Runner:
    """Let a runner finish its jobs and leave, claiming no more."""
    if (status := get_runner(store, runner_id).status) not in ("active", "lost"):
        raise Conflict(f"runner {runner_id} has already ended ({status})")
    store.runners.drain(runner_id)
    return get_runner(store, runner_id)


def evict(store: Store, runner_id: int) -> Runner:
    """Vouch that none of a runner's jobs is executing, so that they can run elsewhere now."""
    get_runner(store, runner_id)
    store.runners.lose(runner_id, "evicted")
    return get_runner(store, runner_id)


def list_limits(store: Store) -> list[Limit]:
    """List the limits, with how much of each is in use."""
    return store.limits.list()


def set_limit(store: Store, name: str, amount: int) -> Limit:
    """Set a limit's total. Lowering it stops no job."""
    if type(amount) is not int:
        raise InvalidInput(f"a limit's amount is a whole number, not {amount!r}")
    store.limits.set(as_stored(name, "name"), amount)
    return next(limit for limit in list_limits(store) if limit.name == name)


def delete_limit(store: Store, name: str) -> None:
    """Delete a limit. Jobs that need it wait until it is set again."""
    store.limits.delete(name)
