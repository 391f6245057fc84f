"""Defines the command `torc run`."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from torc.cli import context, creating
from torc.cli.options import MaxFailures, TaskNames
from torc.cli.render.output import note, warn
from torc.cli.running import (
    Pin,
    SetupCommands,
    Share,
    finish,
    run_in_foreground,
    runner_options,
    seconds_of,
)
from torc.model.errors import InvalidInput
from torc.model.graph import JobGraph
from torc.model.labels import Labels, labels_from_flags
from torc.runner.options import RunnerOptions
from torc.schedulers import ssh
from torc.services.running import jobs_without_runner
from torc.util.text import counted

_MOST_LABEL_SETS = 5
_LOCAL_ONLY = (
    *("num_cpus", "memory_gb", "num_gpus", "workdir", "setup"),
    *("time_limit", "end_time", "idle_timeout", "lease", "poll_interval"),
)


def command(
    ctx: typer.Context,
    target: Annotated[
        str | None,
        typer.Argument(metavar="[SPEC|ID]", help="A spec file, `-` for stdin, or a workflow's id."),
    ] = None,
    tasks: TaskNames = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that this runner has. Repeat, or use commas."),
    ] = None,
    persistent: Annotated[
        bool,
        typer.Option(
            "--persistent",
            help="Stay while jobs with these labels remain. With no workflow, serve them all.",
        ),
    ] = False,
    max_parallel_jobs: Annotated[
        int | None,
        typer.Option(
            "-j",
            "--max-parallel-jobs",
            help="Jobs at a time. CPUs and memory then count only if their flags are given.",
        ),
    ] = None,
    num_cpus: Annotated[int | None, typer.Option(help="Default: all it may use.")] = None,
    memory_gb: Annotated[
        float | None, typer.Option(help="In GiB. Default: all it may use.")
    ] = None,
    num_gpus: Annotated[int | None, typer.Option(help="Default: all it can see.")] = None,
    pin: Pin = False,
    output_dir: Annotated[
        Path | None, typer.Option("-o", "--output-dir", help="For logs. Default: torc_output.")
    ] = None,
    workdir: Annotated[
        Path | None, typer.Option(help="Where jobs run. Default: the workflow's folder.")
    ] = None,
    setup: SetupCommands = None,
    share: Share = False,
    max_failures: MaxFailures = None,
    time_limit: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Leave within this time: 2h, 2:00:00.")
    ] = None,
    end_time: Annotated[
        str | None, typer.Option(metavar="TIME", help="Leave by then: 2027-03-14T15:00:00Z.")
    ] = None,
    idle_timeout: Annotated[
        str | None,
        typer.Option(metavar="SECONDS", help="Leave after so long without work. 0 is never."),
    ] = None,
    lease: Annotated[
        str | None,
        typer.Option(
            metavar="SECONDS",
            help="Its jobs go to other runners when it has been silent so long. Default: 300.",
        ),
    ] = None,
    poll_interval: Annotated[
        str | None,
        typer.Option(
            "-p",
            "--poll-interval",
            metavar="SECONDS",
            help="How often to ask for work, in case the broker's call was missed. Default: 5.",
        ),
    ] = None,
    runner: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="local, ssh, or a scheduler such as slurm or lsf."),
    ] = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option("--hosts", metavar="A,B", help="Run on these machines, through SSH."),
    ] = None,
    skip_checks: Annotated[
        bool, typer.Option("--skip-checks", help="Do not check jobs against their schedulers.")
    ] = False,
    # For torc's batch scripts.
    pilot: Annotated[bool, typer.Option("--pilot", hidden=True)] = False,
    walltime: Annotated[float | None, typer.Option(min=1, hidden=True)] = None,
    scheduler: Annotated[str, typer.Option(hidden=True)] = "",
    strict_scheduler: Annotated[bool, typer.Option("--strict-scheduler", hidden=True)] = False,
    declared_only: Annotated[bool, typer.Option("--declared-only", hidden=True)] = False,
    placement: Annotated[str, typer.Option(hidden=True)] = "",
    # For torc's agent on an SSH host.
    remote_folder: Annotated[Path | None, typer.Option(hidden=True)] = None,
) -> None:
    """Run jobs on this machine: of a new workflow, of an existing one, or of them all.

    Ctrl-C stops the running jobs and makes them ready again, so `torc run ID` carries on.

    Examples:
        torc run spec.yaml
        torc run spec.yaml --runner ssh --hosts lab1,lab2
        torc run 7 --label windows,gpu --persistent
        torc run --label license-server --persistent
    """
    if target is None and not persistent:
        raise typer.BadParameter(
            "give a spec or a workflow's id, or --persistent to serve them all"
        )
    if target is None and (share or max_failures):
        flag = "--share" if share else "--max-failures"
        raise typer.BadParameter(f"{flag} is for a workflow; give a spec or an id")
    if max_failures is None:
        context.set_flag("force", True)  # Lending a machine to a workflow needs no leave.
    settings = context.settings()
    options = runner_options(
        labels=labels_from_flags(label or ()),
        persistent=persistent,
        max_parallel_jobs=max_parallel_jobs,
        num_cpus=num_cpus,
        memory_gb=memory_gb,
        num_gpus=num_gpus,
        pin=pin or None,
        output_dir=output_dir,
        workdir=workdir,
        setup=tuple(setup) if setup else None,
        time_limit_seconds=seconds_of("--time-limit", time_limit, least=1, bare=False),
        end_time=_moment(end_time),
        idle_timeout_seconds=seconds_of("--idle-timeout", idle_timeout, least=0),
        lease_seconds=seconds_of("--lease", lease, least=1),
        poll_seconds=seconds_of("--poll-interval", poll_interval, least=0.01),
        pilot=pilot,
        walltime_seconds=walltime,
        scheduler=scheduler,
        strict_scheduler=strict_scheduler,
        declared_only=declared_only,
        placement=placement,
        remote_folder=remote_folder,
    )
    runner = runner or (ssh.NAME if hosts else None)
    is_here = bool(pilot or options.labels or persistent)
    if is_here and runner not in (None, "local"):
        raise typer.BadParameter(f"--runner {runner} cannot go with --label or --persistent")
    kind = "local" if is_here else runner or settings.runner.type
    if hosts and kind != ssh.NAME:
        raise typer.BadParameter("--hosts goes with --runner ssh")
    if target is None:
        finish(run_in_foreground(options), judge_jobs=False)
        return
    if kind not in ("local", ssh.NAME) and not remote_folder:
        _refuse_local_flags(ctx, kind)
    source = creating.source_of(target, tasks, skip_checks=skip_checks)
    creating.set_max_failures(source, max_failures)
    if remote_folder:
        from torc.cli.ssh_run import run_for_agent

        run_for_agent(replace(options, workflow_id=int(target)))
    elif kind == ssh.NAME:
        from torc.cli.ssh_run import run_over_ssh

        run_over_ssh(source, hosts or (), options, share=share)
    elif kind == "local":
        _run_here(source, options, share)
    else:
        from torc.cli.cluster_run import run_on_cluster

        run_on_cluster(
            source,
            kind,
            output_dir=options.output_dir,
            max_parallel_jobs=options.max_parallel_jobs,
            pin=pin,
            share=share,
        )


def _refuse_local_flags(ctx: typer.Context, kind: str) -> None:
    for name in _LOCAL_ONLY:
        if ctx.params[name] not in (None, (), []):
            raise typer.BadParameter(
                f"--{name.replace('_', '-')} is for a runner on this machine. On {kind}, the spec "
                "and the `runner:` settings decide; drop the flag, or use --runner local"
            )


def _run_here(source: int | JobGraph, options: RunnerOptions, share: bool) -> None:
    is_stored = isinstance(source, int)
    workflow_id = source if isinstance(source, int) else _create(source, options, share)
    options = replace(options, workflow_id=workflow_id)
    summary = run_in_foreground(options, is_started=not is_stored, share=share or None)
    finish(summary, judge_jobs=not is_stored)


def _create(graph: JobGraph, options: RunnerOptions, share: bool) -> int:
    workflow_id = creating.create_to_run(graph, options, share=share)
    note(f"Created workflow {workflow_id}")
    if any(profile.labels != options.labels for profile in graph.jobs.profiles):
        _name_unserved_labels(workflow_id, options.labels)
    return workflow_id


def _name_unserved_labels(workflow_id: int, own: Labels) -> None:
    """Warn of jobs without a runner now, so that a misspelt label shows before all else has run."""
    unserved = jobs_without_runner(context.store(), workflow_id, own)
    for labels, count in unserved.most_common(_MOST_LABEL_SETS):
        flags = f" --label {','.join(labels)}" if labels else ""
        warn(
            f"no runner yet for {counted(count, 'job')}; "
            f"start one with `torc run {workflow_id}{flags} --persistent`"
        )


def _moment(text: str | None) -> datetime | None:
    """Read the value of `--end-time`. Without a zone it is local time."""
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.upper()).astimezone()
    except (ValueError, OverflowError, OSError):
        raise InvalidInput(
            f"--end-time: {text!r} is not a time; write it like 2027-03-14T15:00:00Z"
        ) from None
    if moment <= datetime.now().astimezone():
        raise InvalidInput(f"--end-time {text} has already passed")
    return moment
