"""Defines the command `torc submit`."""

from typing import Annotated

import typer

from torc.cli import cluster_options as shared
from torc.cli.options import DryRun, MaxFailures, NoPrompts, TaskNames
from torc.cli.running import Pin, Share


def command(
    target: shared.Target,
    tasks: TaskNames = None,
    runner: shared.Scheduler = None,
    auto_schedule: Annotated[
        bool,
        typer.Option("--auto-schedule", help="Have torc-supervisor keep asking for allocations."),
    ] = False,
    share: Share = False,
    max_failures: MaxFailures = None,
    dry_run: DryRun = False,
    output_dir: shared.OutputDir = None,
    max_parallel_jobs: shared.MaxParallelJobs = None,
    pin: Pin = False,
    partition: shared.Partition = None,
    walltime: shared.Walltime = None,
    ignore_missing_data: Annotated[
        bool, typer.Option("-i", "--ignore-missing-data", help="Start although inputs are missing.")
    ] = False,
    skip_checks: shared.SkipChecks = False,
    no_prompts: NoPrompts = False,
    poll_interval: shared.RunnerPoll = None,
    claim_backoff_max_secs: shared.Unused = None,
) -> None:
    """Start a workflow on Slurm or LSF, and return.

    The spec's schedule_nodes actions ask for the nodes. Without any, torc plans them itself.

    Examples:
        torc submit spec.yaml --dry-run
        torc submit spec.yaml
        torc submit 7 --runner lsf
    """
    from torc.cli import cluster_run, context, creating
    from torc.services.clusters import submission

    site = cluster_run.site_of(
        target,
        runner,
        output_dir=output_dir,
        max_parallel_jobs=max_parallel_jobs,
        pin=pin,
        partition=partition,
        walltime=walltime,
    )
    source = creating.source_of(target, tasks, skip_checks=skip_checks)
    settings = context.settings()
    if dry_run:
        from torc.cli.render.cluster_preview import show_plan
        from torc.services.clusters import preview

        if isinstance(source, int):
            show_plan(site.kind, preview.preview_workflow(context.store(), settings, source, site))
        else:
            show_plan(site.kind, preview.preview_graph(settings, source, site))
        return
    creating.set_max_failures(source, max_failures)
    with creating.progress_bar(0 if isinstance(source, int) else len(source.jobs)) as progress:
        submitted = submission.submit(
            *(context.store(), context.caller(), settings, source, site),
            auto_schedule=auto_schedule,
            share=share,
            force=ignore_missing_data,
            progress=progress,
        )
    cluster_run.show_submitted(submitted)
