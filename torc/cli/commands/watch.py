"""Defines the command `torc watch`."""

from typing import Annotated

import typer

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.options import WorkflowId


def command(
    workflow_id: WorkflowId,
    persistent: Annotated[
        bool, typer.Option("--persistent", help="Stay while other runners do the work.")
    ] = False,
    auto_schedule: Annotated[
        bool, typer.Option("--auto-schedule", help="Ask for the allocations that ready jobs need.")
    ] = False,
    recover: Annotated[
        bool, typer.Option("-r", "--recover", help="Rerun jobs that ran out of memory or time.")
    ] = False,
    max_retries: Annotated[
        int | None,
        typer.Option("-m", "--max-retries", min=0, help="Recover at most this many times."),
    ] = None,
    memory_multiplier: shared.MemoryMultiplier = 1.5,
    runtime_multiplier: shared.RuntimeMultiplier = 1.5,
    retry_unknown: shared.RetryUnknown = False,
    recovery_hook: shared.RecoveryHook = None,
    runner: shared.Scheduler = None,
    partition: shared.Partition = None,
    walltime: shared.Walltime = None,
    output_dir: shared.OutputDir = None,
    poll_interval: Annotated[
        float | None,
        typer.Option(
            "-p",
            "--poll-interval",
            min=0.1,
            max=86_400,
            help="Seconds between questions to the scheduler. Default: runner.query_interval.",
        ),
    ] = None,
    show_job_counts: Annotated[bool, typer.Option("-s", "--show-job-counts", hidden=True)] = False,
    auto_schedule_threshold: shared.Unused = None,
    auto_schedule_cooldown: shared.Unused = None,
    auto_schedule_stranded_timeout: shared.Unused = None,
) -> None:
    """Follow a workflow on a cluster. The exit status is 0 only if every job succeeds.

    It ends with the workflow or, without --persistent, when that has no allocation and no job
    that is ready for one.

    Example:
        torc watch 7 --persistent --auto-schedule
    """
    from torc.cli.cluster_run import site_of
    from torc.cli.render.cluster_progress import finish, reporter
    from torc.services.clusters.recovery import Policy
    from torc.services.clusters.watching import WatchOptions, watch

    site = site_of(
        workflow_id,
        runner,
        output_dir=output_dir,
        partition=partition,
        walltime=walltime,
        query_interval=poll_interval,
    )
    policy = Policy(memory_multiplier, runtime_multiplier, retry_unknown, recovery_hook)
    options = WatchOptions(
        persistent, auto_schedule, recovery=policy if recover else None, max_recoveries=max_retries
    )
    store, caller, settings = context.store(), context.caller(), context.settings()
    finish(watch(store, caller, settings, workflow_id, site, options, reporter()))
