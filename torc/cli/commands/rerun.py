"""Defines the command `torc rerun`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from torc.cli import context, creating
from torc.cli.job_arguments import pick_jobs
from torc.cli.options import MaxFailures, pick_workflow
from torc.cli.render.output import note, show_record
from torc.cli.resets import Force, note_left_canceled, show_preview, warn_canceled_again
from torc.cli.running import SetupCommands, Share, finish, run_in_foreground, runner_options
from torc.model.labels import labels_from_flags
from torc.schedulers import ssh
from torc.services.checks import is_id
from torc.services.edits.spec_files import workflow_made_from
from torc.services.reruns.resets import with_other_setups
from torc.services.workflows.context import flags_after, restarting
from torc.services.workflows.workdirs import last_workdir
from torc.util.text import counted


def command(
    target: Annotated[
        str | None,
        typer.Argument(
            metavar="[WF|SPEC]",
            help="A workflow's id, or an edited spec to apply to the newest workflow made from it.",
        ),
    ] = None,
    spec: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="First make the workflow match this spec."),
    ] = None,
    job: Annotated[
        list[str] | None,
        typer.Option(
            "--job",
            metavar="JOB",
            help="Only this job, by id, name or glob, and what depends on it. Repeat for more.",
        ),
    ] = None,
    env: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUE",
            help="Set a variable for the jobs that run again. Repeat for more.",
        ),
    ] = None,
    skip_checks: Annotated[
        bool, typer.Option("--skip-checks", help="Accept jobs that outgrow their scheduler.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would run again, and why.")
    ] = False,
    include_canceled: Annotated[
        bool, typer.Option("--include-canceled", help="Also run jobs canceled by `jobs cancel`.")
    ] = False,
    force: Force = False,
    no_run: Annotated[
        bool,
        typer.Option("--no-run", help="Only make the jobs ready, for daemons and other runners."),
    ] = False,
    runner: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Run it to its end on local, or on a scheduler such as slurm or lsf.",
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that this runner has. Repeat, or use commas."),
    ] = None,
    max_parallel_jobs: Annotated[
        int | None, typer.Option("-j", "--max-parallel-jobs", help="Jobs at a time.")
    ] = None,
    output_dir: Annotated[
        Path | None, typer.Option("-o", "--output-dir", help="For logs. Default: as before.")
    ] = None,
    workdir: Annotated[
        Path | None, typer.Option(help="Make this the workflow's folder, where its jobs run.")
    ] = None,
    setup: SetupCommands = None,
    share: Share = False,
    max_failures: MaxFailures = None,
) -> None:
    """Run again what did not succeed, what has changed, and all that depends on those.

    Given an edited spec, it first adds the new jobs and removes those that have left it.
    Jobs run in the workflow's folder, with the `--setup` and output folder that it last had.
    Earlier attempts keep their results and logs. Exits 1 if a job does not succeed.
    A workflow that was on a cluster is submitted there again, and the command returns.

    Examples:
        torc rerun 1 --dry-run
        torc rerun 1
        torc rerun spec.yaml
        torc rerun 1 --job 'fifo_1804289383' --env WAVES=1
    """
    client, variables = context.client(), _variables(env or [])
    workflow_id, spec = _workflow_and_spec(target, spec)
    labels = labels_from_flags(label or ())
    is_here = bool(labels or workdir)
    if is_here and runner not in (None, "local"):
        raise typer.BadParameter(f"--runner {runner} cannot go with --label or --workdir")
    options = runner_options(
        workflow_id=workflow_id,
        labels=labels,
        max_parallel_jobs=max_parallel_jobs,
        output_dir=output_dir,
        workdir=workdir,
        setup=tuple(setup) if setup else None,
    )
    graph = None
    if spec is not None:
        edited = client.workflow(workflow_id).settings
        graph = creating.load(spec, skip_checks=skip_checks, edited=edited).graph
    rerun = partial(
        client.rerun,
        workflow_id,
        spec=graph,
        job_ids=[each.id for each in pick_jobs(job, workflow_id)] if job else None,
        env=variables,
        include_canceled=include_canceled,
        force=force,
    )
    if dry_run:
        preview = rerun(dry_run=True, workdir=None if labels else workdir)
        if setup and not job:
            stored = client.workflow(workflow_id).settings
            flags = flags_after(client.store, client.caller, stored, options)
            preview = with_other_setups(client.store, preview, flags.setups)
        show_preview(preview, force)
        return
    creating.set_max_failures(graph or workflow_id, max_failures)
    with restarting(
        client.store, client.caller, workflow_id, share=share or no_run, options=options
    ):
        reset = rerun()
    status = client.status(workflow_id)
    workflow, count = status.workflow, len(reset.reasons)
    text = f"Workflow {workflow_id}: {counted(count, 'job')} to run again, in run {workflow.run_id}"
    if reset.conditional:
        text += f"; {len(reset.conditional):,} of them only if what they read comes out different"
    if reset.added or reset.removed:
        added, removed = counted(len(reset.added), "job"), len(reset.removed)
        note(f"Workflow {workflow_id}: {added} added, {removed:,} removed")
    note_left_canceled(reset)
    warn_canceled_again(reset)
    if no_run or (workflow.is_complete and not count):
        state = "completed" if workflow.is_complete else "unfinished"
        record = {"workflow_id": workflow_id, "status": state, "job_count": count}
        if not count:
            text = f"Workflow {workflow_id}: nothing to run again"
            if not workflow.is_complete:
                text += (
                    f"; daemons may take its {counted(workflow.unfinished_jobs, 'unfinished job')}"
                )
        show_record(record, text)
        if reset.left_canceled and not no_run:
            raise typer.Exit(1)
        return
    note(text)
    kind = "local" if is_here else runner or client.settings.runner.type
    if status.ledger and status.ledger.site and not (is_here or runner):
        from torc.cli.cluster_run import show_submitted, site_of
        from torc.services.clusters.submission import submit

        site = site_of(workflow_id, max_parallel_jobs=max_parallel_jobs, output_dir=output_dir)
        show_submitted(
            submit(client.store, client.caller, client.settings, workflow_id, site, share=share)
        )
    elif kind == ssh.NAME:
        from torc.cli.ssh_run import run_over_ssh

        run_over_ssh(workflow_id, (), options, share=share)
    elif kind != "local":
        from torc.cli.cluster_run import run_on_cluster

        run_on_cluster(
            workflow_id,
            kind,
            output_dir=output_dir,
            max_parallel_jobs=max_parallel_jobs,
            share=share,
        )
    else:
        workdir = workdir or last_workdir(context.store(), workflow_id, labels)
        finish(
            run_in_foreground(replace(options, workdir=workdir), is_started=True), judge_jobs=True
        )


def _workflow_and_spec(target: str | None, spec: str | None) -> tuple[int, str | None]:
    if target is None or is_id(target):
        return pick_workflow(None if target is None else int(target)), spec
    if spec is not None:
        raise typer.BadParameter("give a spec as the argument or as --spec, not both")
    return workflow_made_from(context.store(), context.caller(), target), target


def _variables(flags: list[str]) -> dict[str, str]:
    for flag in flags:
        if "=" not in flag:
            raise typer.BadParameter(f"--env takes NAME=VALUE, not {flag!r}")
    return {name: value for name, _, value in (flag.partition("=") for flag in flags)}
