"""Keeps the list of a workflow's SSH hosts, and the state of the runner on each."""

import os
import socket
import time
from collections.abc import Callable, Sequence
from typing import Literal

import psutil
from msgspec import field
from msgspec.structs import replace

from torc.model.errors import Conflict, NotFound
from torc.model.value import Value
from torc.schedulers.ssh.hosts import Host
from torc.services.workflows.lifecycle import get_workflow
from torc.store import Store

State = Literal["added", "starting", "running", "reconnecting", "ended", "failed"]

HEARTBEAT_SECONDS = 5
_SILENCE_SECONDS = 30
_DOCUMENT = "ssh_workers"
_LOOK_SECONDS = 0.1


class Worker(Value, frozen=True):
    """One host of a workflow."""

    address: str
    state: State = "added"
    detail: str = ""
    """Why it failed or is reconnecting."""
    runner_id: int | None = None
    folder: str = ""
    """The host's folder for logs and work, from its last start."""
    owner: str = field(name="keeper", default="")
    """Identifies the process that holds its link."""
    hostname: str = ""
    pid: int = 0
    """With `hostname`, where that process runs."""
    seen_at: float = 0
    """When that process last showed that it is alive, by the broker's clock."""
    stop: Literal["", "stop", "kill"] = ""
    """What `torc remote stop` asks of that process."""

    @property
    def is_live(self) -> bool:
        """Whether it has a runner, or is about to."""
        return self.state in ("starting", "running", "reconnecting")

    def held_here(self, now: float) -> "Worker":
        """Return it as held by this process, and seen `now`."""
        return replace(self, hostname=socket.gethostname(), pid=os.getpid(), seen_at=now)

    def is_abandoned(self, now: float) -> bool:
        """Say whether the process that held its link has died, or has long been silent."""
        is_dead = self.hostname == socket.gethostname() and not psutil.pid_exists(self.pid)
        return is_dead or now - self.seen_at > _SILENCE_SECONDS


def list_workers(store: Store, workflow_id: int) -> list[Worker]:
    """List a workflow's hosts in the order in which they were added."""
    return update_workers(store, get_workflow(store, workflow_id).id, lambda worker: worker)


def update_workers(
    store: Store,
    workflow_id: int,
    change: Callable[[Worker], Worker | None],
    added: Sequence[Host] = (),
) -> list[Worker]:
    """Add hosts that are new, and store what `change` makes of each. None removes it."""
    now = store.now()

    def judged(worker: Worker) -> Worker:
        if worker.is_live and worker.is_abandoned(now):
            return replace(worker, state="failed", detail="the process that held its link has gone")
        return worker

    def changed(stored: list[Worker] | None) -> list[Worker] | None:
        workers = {worker.address: judged(worker) for worker in stored or ()}
        for host in added:
            workers.setdefault(host.address, Worker(host.address))
        return list(filter(None, map(change, workers.values()))) or None

    return store.documents.update(workflow_id, _DOCUMENT, list[Worker], changed) or []


def add_workers(store: Store, workflow_id: int, hosts: Sequence[Host]) -> None:
    """Add hosts to a workflow. One that it already has is left as it is."""
    update_workers(store, get_workflow(store, workflow_id).id, lambda worker: worker, hosts)


def remove_worker(store: Store, workflow_id: int, address: str) -> None:
    """Take a host that has no runner off a workflow's list."""

    def kept(worker: Worker) -> Worker | None:
        if worker.address == address and worker.is_live:
            raise Conflict(f"{address} has a runner; run `torc remote stop {workflow_id}` first")
        return None if worker.address == address else worker

    if all(worker.address != address for worker in list_workers(store, workflow_id)):
        raise NotFound(f"workflow {workflow_id} has no host {address!r}")
    update_workers(store, workflow_id, kept)


def stop_workers(store: Store, workflow_id: int, *, force: bool = False) -> list[Worker]:
    """Have the runners hand their jobs back and leave, or kill them. Returns once they have."""

    def stopping(worker: Worker) -> Worker:
        return replace(worker, stop="kill" if force else "stop") if worker.is_live else worker

    update_workers(store, get_workflow(store, workflow_id).id, stopping)
    return await_workers(store, workflow_id, lambda worker: worker.is_live and bool(worker.stop))


def await_workers(
    store: Store, workflow_id: int, is_pending: Callable[[Worker], bool]
) -> list[Worker]:
    """Return a workflow's hosts once none of them `is_pending`."""
    while any(map(is_pending, workers := list_workers(store, workflow_id))):
        time.sleep(_LOOK_SECONDS)
    return workers
