"""Deferred work. Scripts do it in short steps, and any client can take the next one."""

import math
import time

from torc.store.connection.broker import Broker


def tidy(broker: Broker, patience: float = math.inf) -> float | None:
    deadline = time.monotonic() + patience
    while (wait := broker.run("tidy", {})) == 0 and time.monotonic() < deadline:
        pass
    return None if wait is None else wait / 1000


def finish_workflow_chores(broker: Broker, workflow_id: int) -> None:
    while broker.run("tidy", {"only": f"w{workflow_id}"}) == 0:
        pass


def finish_runner_chores(broker: Broker, runner_id: int) -> None:
    while broker.run("tidy", {"only": f"r{runner_id}"}) == 0:
        pass
