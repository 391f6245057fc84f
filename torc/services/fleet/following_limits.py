"""Sets a limit from a command's output, for licences that are also used outside torc."""

import subprocess

from torc.model.errors import InvalidInput
from torc.model.records import Limit
from torc.services.checks import as_stored
from torc.services.fleet.limit_use import read_holders
from torc.services.fleet.runners import list_limits
from torc.store import Store
from torc.store.connection.endpoints import child_environment

_SECONDS_TO_ANSWER = 60


def follow_once(
    store: Store, name: str, command: str, ceiling: int | None, checkout_seconds: float
) -> Limit:
    """Set the total to what the command says is free, plus what torc's jobs have checked out.

    What a job holds but may not have checked out yet is still among the free, and so is what a
    job gave back while the command ran. Adding either would give it out twice.
    """
    claimed_by = store.now() - checkout_seconds
    try:
        free = _ask(store, command)
    except InvalidInput:
        if any(limit.name == name for limit in list_limits(store)):
            store.limits.set(name, 0, "failure")
        raise
    holders = read_holders(store).get(name, [])
    total = free + sum(each.amount for each in holders if (each.job.started_at or 0) <= claimed_by)
    total = total if ceiling is None else min(total, ceiling)
    store.limits.set(as_stored(name, "name"), total, "count")
    return next(limit for limit in list_limits(store) if limit.name == name)


def _ask(store: Store, command: str) -> int:
    try:
        done = subprocess.run(
            command,
            shell=True,
            env=child_environment(store.endpoint),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=_SECONDS_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        raise InvalidInput(f"{command!r} took more than {_SECONDS_TO_ANSWER} s") from None
    answer = done.stdout.strip()
    if done.returncode:
        raise InvalidInput(f"{command!r} exited with {done.returncode}")
    if not (answer.isdigit() and len(answer) < 9):
        shown = answer[:80].decode(errors="replace")
        raise InvalidInput(f"{command!r} must print one whole number, but printed {shown!r}")
    return int(answer)
