"""Holds the links to a workflow's SSH hosts until their runners have ended."""

import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from torc.model.errors import BrokerUnavailable, TorcError
from torc.model.records import Workflow
from torc.services.remote.host_runner import HostRunner
from torc.services.remote.plan import Plan
from torc.services.remote.workers import HEARTBEAT_SECONDS, Worker, update_workers
from torc.services.workflows.files import serving_files
from torc.store import Store
from torc.store.connection.endpoints import child_environment

_LOOK_SECONDS = 0.2

Reporter = Callable[[Workflow, list[Worker]], None]


def run_on_hosts(store: Store, plan: Plan, report: Reporter | None = None) -> list[Worker]:
    """Start a runner on each host of a plan, and return the hosts when none has one any more.

    An interrupt has the runners hand their jobs back, and a second one has them killed.
    """
    logins = threading.Semaphore(plan.most_parallel)
    runners = {address: HostRunner(store, plan, address, logins) for address in plan.folders}
    with serving_files(store, plan.workflow_id):
        try:
            for runner in runners.values():
                runner.start()
            _follow(store, plan, runners, report)
        finally:
            _stop(list(runners.values()))
            with suppress(TorcError), store.without_retries():
                _record(store, plan, runners)
    return _record(store, plan, runners)


def run_in_background(store: Store, plan: Plan, log: Path, environment: Mapping[str, str]) -> None:
    """Start a process that outlives the terminal, calls `run_on_hosts`, and writes to `log`."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", "torc", "remote", "keep"],
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            env=child_environment(store.endpoint, environment),
            start_new_session=True,
        )
    assert process.stdin
    with process.stdin:
        process.stdin.write(msgspec.json.encode(plan))
    process.returncode = 0  # Or Popen would warn that it still runs.


def _follow(
    store: Store, plan: Plan, runners: dict[str, HostRunner], report: Reporter | None
) -> None:
    while live := [runner for runner in runners.values() if not runner.has_ended.is_set()]:
        with suppress(BrokerUnavailable), store.without_retries():  # The runners say so.
            workflow = store.workflows.get(plan.workflow_id)
            workers = _record(store, plan, runners)
            # After a long sleep of this machine, another process may have taken a host over.
            for address in runners.keys() - {worker.address for worker in workers}:
                runners[address].stop()
            for worker in workers:
                if worker.stop:
                    runners[worker.address].stop(force=worker.stop == "kill")
                elif workflow.is_complete:
                    runners[worker.address].stop_connecting()
            if report:
                report(workflow, workers)
        live[0].has_ended.wait(_LOOK_SECONDS)


def _record(store: Store, plan: Plan, runners: dict[str, HostRunner]) -> list[Worker]:
    """Store the state of this process's hosts, and return them. Nothing is written if it stands."""
    now = store.now()

    def updated(worker: Worker) -> Worker:
        if worker.owner != plan.owner:
            return worker
        runner = runners[worker.address]
        worker = replace(
            worker, state=runner.state, detail=runner.detail, runner_id=runner.runner_id
        )
        is_due = worker.is_live and now - worker.seen_at > HEARTBEAT_SECONDS
        return worker.held_here(now if is_due else worker.seen_at)

    workers = update_workers(store, plan.workflow_id, updated)
    return [worker for worker in workers if worker.owner == plan.owner]


def _stop(runners: list[HostRunner]) -> None:
    started = [runner for runner in runners if runner.ident]
    try:
        _stop_and_wait(started, force=False)
    except KeyboardInterrupt:
        _stop_and_wait(started, force=True)


def _stop_and_wait(runners: list[HostRunner], *, force: bool) -> None:
    for runner in runners:
        runner.stop(force=force)
    for runner in runners:
        runner.has_ended.wait()
