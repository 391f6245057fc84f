"""Starts a workflow for SSH hosts, and works out what to ask of each."""

import os
import posixpath
from collections.abc import Sequence

from torc.model.context import DEFAULT_OUTPUT_DIR
from torc.model.errors import InvalidInput
from torc.model.records import Workflow
from torc.model.value import Value
from torc.runner.context.choices import with_remembered_flags
from torc.runner.options import RunnerOptions
from torc.schedulers.ssh.hosts import Host, parse_host, parse_hosts
from torc.services.caller import Caller
from torc.services.remote.workers import Worker, list_workers, update_workers
from torc.services.reruns.resets import start
from torc.services.workflows.context import restarting
from torc.settings import Settings
from torc.settings.cluster import RunnerSettings
from torc.store import Store

DEFAULT_PARALLEL = 10
"""As many connections as sshd lets log in at once, which matters on a jump host."""
_LEASE_SECONDS = 60
_FLAGS = {
    "max_parallel_jobs": "--max-parallel-jobs",
    "num_cpus": "--num-cpus",
    "memory_gb": "--memory-gb",
    "num_gpus": "--num-gpus",
    "end_time": "--end-time",
}
_DURATION_FLAGS = {
    "time_limit_seconds": "--time-limit",
    "idle_timeout_seconds": "--idle-timeout",
    "poll_seconds": "--poll-interval",
}


class Plan(Value, frozen=True):
    """All that the process which holds the links needs, so that another can be started with it."""

    workflow_id: int
    owner: str
    folders: dict[str, str]
    """The folder on each host, by its address."""
    arguments: list[str]
    """Those of `torc run` on every host."""
    silence_seconds: float
    settings: RunnerSettings
    most_parallel: int = DEFAULT_PARALLEL
    check_version: bool = True


def choose_hosts(
    store: Store, settings: Settings, workflow_id: int | None, given: Sequence[Host] = ()
) -> list[Host]:
    """Return the hosts that are given, else the workflow's own, else those of the settings."""
    stored = [] if given or workflow_id is None else list_workers(store, workflow_id)
    hosts = list(given) or [parse_host(worker.address) for worker in stored]
    if hosts := hosts or parse_hosts(settings.runner.ssh.hosts):
        return hosts
    raise InvalidInput(
        "no hosts are named; give `torc run --runner ssh --hosts A,B`, "
        "use `torc remote add-workers`, or set runner.ssh.hosts"
    )


def prepare(
    store: Store,
    caller: Caller,
    settings: Settings,
    options: RunnerOptions,
    hosts: Sequence[Host],
    *,
    share: bool = False,
    output_dir: str = DEFAULT_OUTPUT_DIR,
) -> Plan:
    """Start the workflow of `options`, and reserve those of the hosts that have no runner of it.

    Of the `options`, only those that the user gave apply: the rest describe this machine.
    """
    assert options.workflow_id
    workflow = store.workflows.get(options.workflow_id)
    share = share or (workflow.is_shared and workflow.is_started)
    with restarting(store, caller, workflow.id, share=share, options=options):
        start(store, caller, workflow.id, workdir=options.workdir)
    workflow, owner, now = store.workflows.get(workflow.id), os.urandom(8).hex(), store.now()
    folders = {host.address: _folder(output_dir, workflow, host) for host in hosts}

    def reserved(worker: Worker) -> Worker:
        if worker.is_live or worker.address not in folders:
            return worker
        folder = folders[worker.address]
        return Worker(worker.address, "starting", folder=folder, owner=owner).held_here(now)

    workers = update_workers(store, workflow.id, reserved, hosts)
    lease = options.lease_seconds if "lease_seconds" in options.given else _LEASE_SECONDS
    return Plan(
        workflow.id,
        owner,
        {worker.address: worker.folder for worker in workers if worker.owner == owner},
        [str(workflow.id), f"--lease={lease:f}s", *_flags(options, workflow)],
        # Its jobs must have been stopped before the broker gives them to another runner.
        silence_seconds=lease / 2,
        settings=settings.runner,
    )


def _folder(output_dir: str, workflow: Workflow, host: Host) -> str:
    """Name a folder that is no other workflow's, and no other host's in a shared home."""
    name = f"wf{workflow.id}-{workflow.created_at * 1000:.0f}"
    return posixpath.join(output_dir, name, host.folder_name)


def _flags(options: RunnerOptions, workflow: Workflow) -> list[str]:
    given = {name: getattr(options, name) for name in options.given}
    flags = [f"{flag}={given[name]}" for name, flag in _FLAGS.items() if name in given]
    flags += (f"{flag}={given[name]:f}s" for name, flag in _DURATION_FLAGS.items() if name in given)
    if options.pin:
        flags.append("--pin")
    if "setup" not in given:  # The workflow remembers a `--setup`.
        setup = with_remembered_flags(options, workflow.settings).setup
        flags += (f"--setup={command}" for command in setup)
    return flags
