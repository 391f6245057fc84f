"""Runs deferred work. Scripts do it in short steps, and any client can take the next one."""

import math
import time
from contextlib import suppress

from torc.model.errors import BrokerError
from torc.store.connection.broker import Broker


def maintain(broker: Broker, timeout: float = math.inf) -> float | None:
    """Run what is due for about `timeout` seconds. Returns the seconds until more is due."""
    deadline = time.monotonic() + timeout
    while (wait := broker.run("maintain", {})) == 0 and time.monotonic() < deadline:
        pass
    return None if wait is None else wait / 1000


def finish_workflow_maintenance(broker: Broker, workflow_id: int) -> None:
    """Run one workflow's deferred work until none is due."""
    while broker.run("maintain", {"only": f"w{workflow_id}"}) == 0:
        pass


def finish_edit(broker: Broker, workflow_id: int, record: bytes | None) -> bool:
    """Finish the edit that a workflow's record shows under way, so that no half of it is read.

    Returns whether there was one. A broker that refuses writes can still be read.
    """
    if record and b'"editing":' in record:
        with suppress(BrokerError):
            finish_workflow_maintenance(broker, workflow_id)
            return True
    return False


def finish_runner_maintenance(broker: Broker, runner_id: int) -> None:
    """Run one runner's deferred work until none is due."""
    while broker.run("maintain", {"only": f"r{runner_id}"}) == 0:
        pass
