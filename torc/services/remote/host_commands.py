"""Checks SSH hosts, and collects and deletes the logs that runners left on them."""

import tarfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from torc.model.errors import Conflict
from torc.schedulers.ssh.connection import Connection, HostError
from torc.schedulers.ssh.hosts import Host, parse_host
from torc.schedulers.ssh.messages import DeleteLogs, SendLogs
from torc.services.remote.workers import list_workers
from torc.settings.cluster import RunnerSettings
from torc.store import Store


class HostResult(NamedTuple):
    """What came of one host."""

    address: str
    error: str = ""


def check_hosts(
    settings: RunnerSettings, hosts: Sequence[Host], most_parallel: int
) -> list[HostResult]:
    """Find out which hosts can be reached, and have this version of torc."""

    def check(host: Host) -> None:
        with closing(Connection(host, settings)) as connection:
            connection.await_agent()

    return _on_each(hosts, check, most_parallel)


def gather_logs(
    store: Store,
    settings: RunnerSettings,
    workflow_id: int,
    *,
    into: Path | None,
    delete: bool,
    most_parallel: int,
) -> list[HostResult]:
    """Copy each host's logs of a workflow `into` a folder of its name, and then `delete` them."""
    workers = [worker for worker in list_workers(store, workflow_id) if worker.folder]
    if delete and any(worker.is_live for worker in workers):
        raise Conflict(f"runners still write the logs; run `torc remote stop {workflow_id}` first")
    folders = {worker.address: worker.folder for worker in workers}

    def gather(host: Host) -> None:
        if into:
            _ask(settings, host, SendLogs(folders[host.address]), into / host.folder_name)
        if delete:
            _ask(settings, host, DeleteLogs(folders[host.address]), None)

    return _on_each(list(map(parse_host, folders)), gather, most_parallel)


def _ask(
    settings: RunnerSettings, host: Host, request: SendLogs | DeleteLogs, into: Path | None
) -> None:
    with closing(Connection(host, settings)) as connection:
        connection.await_agent(check_version=False)
        connection.send(request)
        try:
            if into:
                into.mkdir(parents=True, exist_ok=True)
                with tarfile.open(fileobj=connection.reader, mode="r|gz") as archive:
                    archive.extractall(into, filter="data")
            connection.reader.read()
        except (OSError, tarfile.TarError) as error:
            connection.wait(1)
            raise HostError(connection.last_error or f"cannot copy its logs: {error}") from None
        if code := connection.wait():
            raise HostError(connection.last_error or f"ssh ended with {code}")


def _on_each(
    hosts: Sequence[Host], action: Callable[[Host], None], most_parallel: int
) -> list[HostResult]:
    def attempt(host: Host) -> HostResult:
        try:
            action(host)
        except HostError as error:
            return HostResult(host.address, str(error))
        return HostResult(host.address)

    with ThreadPoolExecutor(most_parallel) as threads:
        return list(threads.map(attempt, hosts))
