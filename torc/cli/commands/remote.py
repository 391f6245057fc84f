"""Run a workflow on machines that you reach through SSH, with runners that outlive the terminal.

A process on this machine holds the connections. `torc run --runner ssh` does so in the foreground.

Examples:
    torc remote add-workers 7 lab1 alice@lab2:2222
    torc remote run 7
"""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, WorkflowId, pick_workflow
from torc.cli.render.listing import listing
from torc.cli.render.output import Record, show_record, warn
from torc.cli.running import Pin, runner_options
from torc.cli.signals import interrupt_on_signals
from torc.model.context import DEFAULT_OUTPUT_DIR
from torc.model.errors import TorcError
from torc.schedulers.ssh.hosts import Host, parse_hosts, read_hosts
from torc.services.remote import host_commands, workers
from torc.services.remote.host_commands import HostResult
from torc.services.remote.plan import DEFAULT_PARALLEL, Plan
from torc.services.remote.workers import Worker
from torc.util.text import counted

app = typer.Typer()

Parallel = Annotated[
    int, typer.Option("--max-parallel-ssh", min=1, help="How many hosts to log in to at once.")
]
SkipCheck = Annotated[bool, typer.Option("--skip-ssh-check", hidden=True)]
# The original Torc must be told these again. Here the workflow remembers them.
Unused = Annotated[str | None, typer.Option(hidden=True)]


@app.command()
def add_workers(
    workflow_id: WorkflowId,
    hosts: Annotated[list[str], typer.Argument(metavar="HOST...", help="[USER@]HOST[:PORT]")],
    skip_ssh_check: SkipCheck = False,
) -> None:
    """Add hosts to a workflow. One that cannot be used is named and left out.

    Example:
        torc remote add-workers 7 lab1 alice@lab2:2222
    """
    _add(workflow_id, parse_hosts(hosts), skip_ssh_check)


@app.command()
def add_workers_from_file(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A host on each line.")],
    workflow_id: OptionalWorkflowId = None,
    skip_ssh_check: SkipCheck = False,
) -> None:
    """Add the hosts in a file to a workflow. `#` starts a comment.

    Example:
        torc remote add-workers-from-file hosts.txt 7
    """
    _add(pick_workflow(workflow_id), read_hosts(file), skip_ssh_check)


@app.command()
def remove_worker(
    host: Annotated[str, typer.Argument(metavar="HOST", help="As it was added.")],
    workflow_id: OptionalWorkflowId = None,
) -> None:
    """Take a host off a workflow's list.

    Example:
        torc remote remove-worker lab1 7
    """
    workers.remove_worker(context.store(), pick_workflow(workflow_id), host)
    show_record({"status": "success", "removed": host}, f"Removed {host}")


@app.command()
@listing(["worker", "folder"], empty="It has no hosts.")
def list_workers(workflow_id: OptionalWorkflowId = None) -> Iterable[Record]:
    """List a workflow's hosts, and its folder on each.

    Example:
        torc remote list-workers 7
    """
    return map(_record, workers.list_workers(context.store(), pick_workflow(workflow_id)))


@app.command()
def run(
    workflow_id: OptionalWorkflowId = None,
    file: Annotated[
        Path | None, typer.Option("-w", "--workers", help="First add the hosts in this file.")
    ] = None,
    output_dir: Annotated[
        str, typer.Option("-o", "--output-dir", help="On each host, from its home folder.")
    ] = DEFAULT_OUTPUT_DIR,
    max_parallel_jobs: Annotated[int | None, typer.Option(help="On each host.")] = None,
    num_cpus: Annotated[int | None, typer.Option(help="Default: all of each host.")] = None,
    memory_gb: Annotated[float | None, typer.Option(help="Default: all of each host.")] = None,
    num_gpus: Annotated[int | None, typer.Option(help="Default: all of each host.")] = None,
    pin: Pin = False,
    max_parallel_ssh: Parallel = DEFAULT_PARALLEL,
    skip_version_check: Annotated[
        bool, typer.Option("--skip-version-check", help="Use hosts with another version too.")
    ] = False,
    poll_interval: Annotated[
        float | None, typer.Option("-p", "--poll-interval", hidden=True)
    ] = None,
) -> None:
    """Start a runner on each of a workflow's hosts that has none, and return.

    It exits 1 if no host has one. The runners leave when the workflow ends.

    Example:
        torc remote run 7 --workers hosts.txt
    """
    from torc.services.remote.plan import choose_hosts, prepare
    from torc.services.remote.running import run_in_background

    if context.flag("standalone"):
        raise typer.BadParameter("--standalone ends with this command; use `torc run --runner ssh`")
    workflow_id, store, settings = pick_workflow(workflow_id), context.store(), context.settings()
    options = runner_options(
        workflow_id=workflow_id,
        max_parallel_jobs=max_parallel_jobs,
        num_cpus=num_cpus,
        memory_gb=memory_gb,
        num_gpus=num_gpus,
        pin=pin or None,
        poll_seconds=poll_interval,
    )
    if file:
        workers.add_workers(store, workflow_id, read_hosts(file))
    hosts = choose_hosts(store, settings, workflow_id)
    plan = prepare(store, context.caller(), settings, options, hosts, output_dir=output_dir)
    if plan.folders:
        changes = {"most_parallel": max_parallel_ssh, "check_version": not skip_version_check}
        log = settings.output_dir / f"ssh_wf{workflow_id}.log"
        run_in_background(store, msgspec.structs.replace(plan, **changes), log, os.environ)
    listed = workers.await_workers(store, workflow_id, lambda worker: worker.state == "starting")
    results = [HostResult(one.address, one.detail * (one.state == "failed")) for one in listed]
    _show(results, f"Workflow {workflow_id} has runners on", needs_all=False)


@app.command()
@listing(["worker", "state", "compute_node_id", "detail"], empty="It has no hosts.")
def status(
    workflow_id: OptionalWorkflowId = None,
    output_dir: Unused = None,
    max_parallel_ssh: Unused = None,
) -> Iterable[Record]:
    """Show the state of the runner on each host, and why any has failed.

    Example:
        torc remote status 7
    """
    return map(_record, workers.list_workers(context.store(), pick_workflow(workflow_id)))


@app.command()
def stop(
    workflow_id: OptionalWorkflowId = None,
    force: Annotated[bool, typer.Option("--force", help="Kill them and their jobs now.")] = False,
    output_dir: Unused = None,
    max_parallel_ssh: Unused = None,
) -> None:
    """Stop the runners, and wait until they have left. Their jobs become ready again.

    Example:
        torc remote stop 7
    """
    stopped = workers.stop_workers(context.store(), pick_workflow(workflow_id), force=force)
    results = [HostResult(one.address, one.detail) for one in stopped if one.stop]
    _show(results, "Stopped the runners on")


@app.command()
def collect_logs(
    workflow_id: OptionalWorkflowId = None,
    into: Annotated[
        Path, typer.Option("-l", "--local-output-dir", help="Gets a folder for each host.")
    ] = Path("remote_logs"),
    delete: Annotated[bool, typer.Option("--delete", help="Then delete them there.")] = False,
    max_parallel_ssh: Parallel = DEFAULT_PARALLEL,
    remote_output_dir: Unused = None,
) -> None:
    """Copy the logs that a workflow's runners left on their hosts.

    Example:
        torc remote collect-logs 7 --delete
    """
    results = _gather(workflow_id, into, delete, max_parallel_ssh)
    _show(results, f"{into} has the logs of")


@app.command()
def delete_logs(
    workflow_id: OptionalWorkflowId = None,
    max_parallel_ssh: Parallel = DEFAULT_PARALLEL,
    remote_output_dir: Unused = None,
) -> None:
    """Delete a workflow's logs on its hosts. The files that its jobs made stay.

    Example:
        torc remote delete-logs 7
    """
    _show(_gather(workflow_id, None, True, max_parallel_ssh), "Deleted the logs on")


@app.command(hidden=True)
def keep() -> None:
    """Hold the links of the plan on stdin, for `torc remote run`."""
    from torc.services.remote.running import run_on_hosts

    try:
        plan = msgspec.json.decode(sys.stdin.buffer.read(), type=Plan)
    except msgspec.DecodeError:
        raise typer.BadParameter("this command is for `torc remote run` to call") from None
    interrupt_on_signals()
    run_on_hosts(context.store(), plan)


@app.command(hidden=True)
def serve() -> None:
    """Be torc's agent at the far end of an SSH connection."""
    from torc.schedulers.ssh import agent

    agent.serve()


def _add(workflow_id: int, hosts: Sequence[Host], skip_check: bool) -> None:
    context.client().workflow(workflow_id)
    results = [HostResult(host.address) for host in hosts]
    if not skip_check:
        results = host_commands.check_hosts(context.settings().runner, hosts, DEFAULT_PARALLEL)
    usable = [host for host, result in zip(hosts, results, strict=True) if not result.error]
    workers.add_workers(context.store(), workflow_id, usable)
    _show(results, "Added", needs_all=False)


def _gather(
    workflow_id: int | None, into: Path | None, delete: bool, parallel: int
) -> list[HostResult]:
    store, settings, chosen = context.store(), context.settings().runner, pick_workflow(workflow_id)
    return host_commands.gather_logs(
        store, settings, chosen, into=into, delete=delete, most_parallel=parallel
    )


def _show(results: Sequence[HostResult], done: str, *, needs_all: bool = True) -> None:
    """Name each host that failed, and count the others after the words `done`."""
    failed = {result.address: result.error for result in results if result.error}
    served = [result.address for result in results if not result.error]
    for address, error in failed.items():
        warn(f"{address}: {error}")
    if failed and not served:
        raise TorcError("none of the hosts can be used")
    record = {"status": "partial" if failed else "success", "workers": served, "failed": failed}
    show_record(record, f"{done} {counted(len(served), 'host')}")
    if failed and needs_all:
        raise typer.Exit(1)


def _record(worker: Worker) -> Record:
    return {
        "worker": worker.address,
        "state": worker.state,
        "compute_node_id": worker.runner_id,
        "detail": worker.detail,
        "folder": worker.folder,
    }
