"""Deferred work. Scripts do it in short steps, and any client can take the next one."""

import math
import time

from torc.store.connection.broker import Broker


def maintain(broker: Broker, timeout: float = math.inf) -> float | None:
    deadline = time.monotonic() + timeout
    while (wait := broker.run("maintain", {})) == 0 and time.monotonic() < deadline:
        pass
    return None if wait is None else wait / 1000


def finish_workflow_maintenance(broker: Broker, workflow_id: int) -> None:
    while broker.run("maintain", {"only": f"w{workflow_id}"}) == 0:
        pass


def finish_runner_maintenance(broker: Broker, runner_id: int) -> None:
    while broker.run("maintain", {"only": f"r{runner_id}"}) == 0:
        pass
