"""Prints the progress of a workflow that is watched, and its end."""

from collections import Counter

import typer

from torc.autoscale.scaler import Step
from torc.cli import context
from torc.cli.render.output import note, show_record, warn
from torc.cli.render.progress_lines import ProgressLines, count_jobs
from torc.model.errors import TorcError
from torc.services.clusters.watching import Reporter, WatchResult
from torc.util.text import counted


def reporter() -> Reporter:
    """Return a callback that prints a line when jobs or allocations change, but not too often."""
    lines = ProgressLines(starts_at_once=True)

    def report(step: Step) -> None:
        if lines.show(_progress(step)):
            status = context.client().status(step.workflow.id)
            for labels, ready in status.unserved_ready_labels.items():
                warn(
                    f"{counted(ready, 'ready job')} with labels '{labels}', which no runner covers"
                )

    return report


def finish(result: WatchResult) -> None:
    """Print how a watch ended, and exit with 1 unless every job succeeded."""
    workflow = result.workflow
    if not workflow.has_succeeded:
        from torc.cli.render.failures import show_failure_groups

        show_failure_groups(workflow, note)
    outcome = "completed" if workflow.has_succeeded else "failed"
    status = outcome if workflow.is_complete else "unfinished"
    record = {"workflow_id": workflow.id, "status": status, "jobs_by_status": workflow.counts}
    record["flaky_jobs"] = workflow.flaky_jobs
    show_record(record, f"Workflow {workflow.id}: {count_jobs(workflow)}")
    if result.obstacle:
        raise TorcError(f"gave up on workflow {workflow.id}: {result.obstacle}")
    if not workflow.has_succeeded:
        raise typer.Exit(1)


def _progress(step: Step) -> str:
    states = Counter(
        f"{one.state} ({one.reason})" if one.reason else one.state for one in step.ledger.live
    )
    allocations = ", ".join(f"{count} {state}" for state, count in states.items()) or "none"
    return f"jobs: {count_jobs(step.workflow)}; allocations: {allocations}"
