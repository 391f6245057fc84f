"""Which attempt holds a job."""

from typing import NamedTuple

from torc.store.broker import Broker
from torc.store.keys import Key


class AttemptId(NamedTuple):
    """As a job reads them from `TORC_RUN_ID` and `TORC_ATTEMPT_ID`."""

    run: int
    number: int


def running_attempt(broker: Broker, workflow_id: int, index: int) -> AttemptId | None:
    """An attempt keeps the run in which it began, even if the workflow is in a later one by now."""
    owner = broker.call("HGET", broker.key(Key.OWNERS, workflow_id), index)
    if owner is None:
        return None
    runner_id, _, token = owner.split(maxsplit=2)
    attempt = broker.call("HGET", broker.key(Key.ATTEMPTS, int(runner_id)), token)
    return attempt and AttemptId(*map(int, attempt.split()[2:4]))
