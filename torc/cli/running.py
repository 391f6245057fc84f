"""Runs a runner in the foreground, and prints its progress and summary."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Annotated, Any

import typer

from torc.cli import context
from torc.cli.render.failures import show_failure_groups, show_leftovers, show_own_failures
from torc.cli.render.output import note, say, show_record
from torc.cli.render.progress_lines import count_jobs
from torc.model import states
from torc.model.errors import BrokerError, InvalidInput
from torc.model.records import Workflow
from torc.model.states import JobStatus
from torc.model.units import format_duration, parse_duration, parse_walltime
from torc.runner.options import FAILURES, Failure, InvalidOption, RunnerOptions, RunSummary
from torc.services import running
from torc.util.text import counted

Share = Annotated[
    bool, typer.Option("--share", help="Let daemons without labels take its jobs too.")
]
Pin = Annotated[
    bool, typer.Option("--pin", help="Bind each job to its own cores, in one NUMA node if it fits.")
]
SetupCommands = Annotated[
    list[str] | None,
    typer.Option(metavar="COMMAND", help="Run first; jobs inherit its environment. Repeat."),
]


def runner_options(**given: Any) -> RunnerOptions:
    """Lay a command's flags over the settings. One that is out of range is a usage error."""
    try:
        return RunnerOptions.from_settings(context.settings(), **given)
    except InvalidOption as error:
        raise typer.BadParameter(f"--{error.name.replace('_', '-')} {error.rule}") from None


def seconds_of(flag: str, text: str | None, *, least: float, bare: bool = True) -> float | None:
    """Read a flag's duration. With `bare`, a number without a unit is seconds."""
    if text is None:
        return None
    parse = parse_walltime if ":" in text else parse_duration
    try:
        seconds = parse(f"{text}s" if bare and text.replace(".", "").isdigit() else text)
    except InvalidInput as error:
        raise InvalidInput(f"{flag}: {error}") from None
    if seconds < least:
        raise InvalidInput(f"{flag} must be at least {least:g} s")
    return seconds


def run_in_foreground(
    options: RunnerOptions, *, is_started: bool = False, share: bool | None = None
) -> RunSummary:
    """Run jobs in this process, with a progress line if there is a terminal."""
    store, summary = context.store(), RunSummary(options.workflow_id, options.workdir)
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from torc.cli.render.live_progress import live_progress

            stack.enter_context(live_progress(summary))
        return running.run(
            store, context.caller(), options, summary=summary, is_started=is_started, share=share
        )


def finish(summary: RunSummary, *, judge_jobs: bool, record: dict[str, Any] | None = None) -> None:
    """Print the summary, with `record` laid over it, and exit.

    With `judge_jobs` the status is 1 unless every job succeeded. Otherwise it is the runner's.
    """
    store, workflow = context.store(), None
    if summary.workflow_id is not None and summary.is_delivered:
        workflow = running.peek_workflow(store, summary.workflow_id)
    succeeded = bool(workflow and workflow.has_succeeded)
    show = say if context.output_format() == "table" else note
    own = sum(summary.outcomes[each] for each in FAILURES)
    in_all = sum(workflow.counts[status] for status in states.FAILURES) if workflow else 0
    show_leftovers(summary, show)
    failures: list[Failure] = []
    # Otherwise each of a thousand runners would read the failures of all the others.
    if workflow and (judge_jobs or own >= in_all):
        failures = show_failure_groups(workflow, show, summary.runner_id)
    if not failures:
        show_own_failures(summary, own, show)
        failures = summary.failures
    text = "\n".join([_text(summary, workflow), *_advice(summary, workflow, failures)])
    show_record(_record(summary, workflow) | (record or {}), text)
    if summary.reason == "broker_lost":
        raise BrokerError(
            "gave up on the broker; the next runner in this folder delivers what is left"
        )
    if summary.fault and not succeeded:
        note(f"Error: {summary.fault}", color="red")
        raise typer.Exit(1)
    if judge_jobs and not succeeded:
        raise typer.Exit(1)


def status_of(workflow: Workflow | None) -> str:
    """Sum a workflow up as completed, failed or unfinished."""
    if workflow and workflow.is_complete:
        return "completed" if workflow.has_succeeded else "failed"
    return "unfinished"


def _record(summary: RunSummary, workflow: Workflow | None) -> dict[str, Any]:
    counts = workflow.counts if workflow else {}
    return {
        "workflow_id": summary.workflow_id,
        "status": status_of(workflow),
        "had_failures": bool(counts.get(JobStatus.FAILED) or counts.get(JobStatus.PENDING_FAILED)),
        "had_terminations": bool(counts.get(JobStatus.TERMINATED)),
        "jobs_by_status": counts,
        "flaky_jobs": workflow.flaky_jobs if workflow else 0,
        "compute_node_id": summary.runner_id,
        "reason": summary.reason,
        "attempts": dict(summary.outcomes),
        "duration_seconds": round(summary.seconds, 3),
    }


def _text(summary: RunSummary, workflow: Workflow | None) -> str:
    took = f"{summary.seconds:.1f}s" if summary.seconds < 60 else format_duration(summary.seconds)
    own = f"{counted(summary.attempts, 'attempt')} here in {took}"
    if workflow is None:
        return f"Runner {summary.runner_id} has left, after {own}"
    if summary.attempts == workflow.total_jobs - workflow.unfinished_jobs:
        return f"Workflow {workflow.id}: {count_jobs(workflow)} in {took}"
    return f"Workflow {workflow.id}: {count_jobs(workflow)} ({own})"


def _advice(
    summary: RunSummary, workflow: Workflow | None, failures: list[Failure]
) -> Iterator[str]:
    if workflow and workflow.flaky_jobs:
        yield f"`torc jobs list {workflow.id} --flaky` names the jobs that passed only on a retry."
    if workflow is None or workflow.has_succeeded:
        return
    if workflow.is_complete:
        curable = () if workflow.settings.driver else ("memory", "timeout", "end_time")
        ran_out = [each.measures.cause in curable for each in failures]
        if any(ran_out) and not workflow.is_canceled:
            yield f"`torc recover {workflow.id}` gives more memory or time to jobs that ran out."
        if workflow.is_canceled or not (ran_out and all(ran_out)):
            yield f"`{workflow.rerun_command}` runs again what did not succeed."
    elif summary.reason != "idle" and summary.attempts:
        is_own = (
            summary.workdir and os.path.abspath(summary.workdir) != workflow.settings.folder_path
        )
        where = f" --workdir {shlex.quote(str(summary.workdir))}" if is_own else ""
        yield f"`torc run {workflow.id}{where}` carries on."
    else:
        yield f"`torc why --workflow {workflow.id}` says what the rest waits for."
        if workflow.counts[JobStatus.BLOCKED] and workflow.counts[JobStatus.RUNNING]:
            yield f"`torc run {workflow.id} --persistent` stays until the blocked jobs are ready."
