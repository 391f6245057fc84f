"""Runs a workflow on SSH hosts in the foreground, and is the runner on such a host."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from torc.cli import context, creating
from torc.cli.render.output import note
from torc.cli.render.progress_lines import ProgressLines, count_jobs
from torc.cli.running import run_in_foreground
from torc.cli.signals import interrupt_on_signals
from torc.model.errors import Conflict, TorcError
from torc.model.graph import JobGraph
from torc.model.records import Workflow
from torc.runner.options import RunnerOptions

if TYPE_CHECKING:
    from torc.services.remote.workers import Worker


def run_over_ssh(
    source: int | JobGraph, hosts: Sequence[str], options: RunnerOptions, *, share: bool
) -> None:
    """Run a new or a stored workflow to its end. Its runners do not outlive this command."""
    from torc.cli.render.cluster_progress import finish
    from torc.schedulers.ssh.hosts import parse_hosts
    from torc.services.clusters.watching import WatchResult
    from torc.services.remote.plan import choose_hosts, prepare
    from torc.services.remote.running import run_on_hosts
    from torc.services.workflows.notifying import sending_notices

    given = parse_hosts(hosts)
    store, settings = context.store(), context.settings()
    chosen = choose_hosts(store, settings, source if isinstance(source, int) else None, given)
    if isinstance(source, int):
        workflow_id = source
    else:
        workflow_id = creating.create_to_run(source, options, share=share)
        note(f"Created workflow {workflow_id}")
    options = replace(options, workflow_id=workflow_id)
    interrupt_on_signals()
    plan = prepare(store, context.caller(), settings, options, chosen, share=share)
    if not plan.folders:
        raise Conflict(f"every host already has a runner; `torc wait {workflow_id}` follows them")
    advice = f"`torc run {workflow_id} --runner ssh` carries on"
    try:
        with sending_notices(store, settings, workflow_id):
            workers = run_on_hosts(store, plan, _Progress())
    except KeyboardInterrupt:
        note(f"Stopped the runners; {advice}.")
        raise typer.Exit(1) from None
    workflow, obstacle = context.client().workflow(workflow_id), ""
    if not workflow.is_complete:
        obstacle = f"its runners have left; `torc why --workflow {workflow_id}` says what is left"
        if all(worker.state == "failed" for worker in workers):
            obstacle = f"none of its hosts can be used; {advice}"
    finish(WatchResult(workflow, obstacle))


def run_for_agent(options: RunnerOptions) -> None:
    """Be the runner on a host until the agent closes stdin. The other end prints the summary."""

    def stop_at_end_of_input() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    interrupt_on_signals()
    threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    summary = run_in_foreground(options, is_started=True)
    if summary.fault or summary.reason == "broker_lost":
        raise TorcError(summary.fault or "its runner gave up on the broker")


class _Progress:
    """Prints a line when jobs or hosts change, but not too often."""

    def __init__(self) -> None:
        self._lines = ProgressLines(starts_at_once=False)

    def __call__(self, workflow: Workflow, workers: "list[Worker]") -> None:
        states = Counter(worker.state for worker in workers)
        hosts = ", ".join(f"{count} {state}" for state, count in states.items())
        self._lines.show(f"jobs: {count_jobs(workflow)}; hosts: {hosts}")
