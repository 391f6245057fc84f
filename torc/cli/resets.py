"""Resets jobs and prints the outcome, for all the commands that do so."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import note, show_json, show_list, show_record, warn
from torc.services.checks import Statuses
from torc.services.jobs.reading import jobs_at
from torc.services.reruns import resets
from torc.services.reruns.checks import canceled_again
from torc.services.reruns.links import MissingInputs
from torc.services.reruns.resets import Reset
from torc.services.views import Record
from torc.util.text import counted

Force = Annotated[
    bool,
    typer.Option("--force", help="Go on despite missing inputs and running jobs."),
]
Reinitialize = Annotated[
    bool,
    typer.Option("-r", "--reinit", "--reinitialize", help="Then do what `workflows reinit` does."),
]


def reset_and_show(
    workflow_id: int,
    *,
    status: Statuses = (),
    job_ids: Iterable[int] = (),
    reinit: bool,
    force: bool,
    dry_run: bool = False,
) -> None:
    """Reset jobs, begin the next run if `reinit` is given, and say what was done."""
    store, caller = context.store(), context.caller()
    reset = (resets.reinitialize if reinit else resets.reset)(
        store, caller, workflow_id, status=status, job_ids=job_ids, force=force, dry_run=dry_run
    )
    if dry_run:
        show_preview(reset, force)
        return
    workflow, jobs = context.client().workflow(workflow_id), counted(len(reset.reasons), "job")
    if reset.missing_inputs:
        warn(str(MissingInputs(reset.missing_inputs)))
    record = {
        "workflow_id": workflow_id,
        "status": "success",
        "run_id": workflow.run_id,
        "job_count": len(reset.reasons),
    }
    started = f"Workflow {workflow_id}: released {jobs} for run {workflow.run_id}"
    waiting = f"Workflow {workflow_id}: reset {jobs}; `torc run {workflow_id}` begins the next run"
    show_record(record, started if reinit else waiting)
    if reinit:
        warn_canceled_again(reset)


def show_preview(reset: Reset, force: bool) -> None:
    """List the jobs with their reasons, and fail as the real thing would for missing inputs."""
    jobs = _preview_rows(reset)
    if context.output_format() == "json":
        summary = {"job_count": len(reset.reasons), "missing_inputs": reset.missing_inputs}
        show_json({"workflow_id": reset.workflow_id, "dry_run": True, **summary, "items": [*jobs]})
    else:
        show_list(jobs, ["id", "name", "status", "reason"], empty="No job would be reset.")
        if reset.reasons or reset.removed:
            verb = "run" if reset.added else "be reset"
            removed = f", and {len(reset.removed):,} removed" if reset.removed else ""
            count = counted(len(reset.reasons), "job")
            note(f"{count} would {verb}{removed}. Nothing was changed.")
    note_left_canceled(reset)
    if reset.missing_inputs and not force:
        raise MissingInputs(reset.missing_inputs)


def note_left_canceled(reset: Reset) -> None:
    """Say how to run the jobs that a reset leaves canceled, if there are any."""
    if reset.left_canceled:
        note(
            f"Left alone: {counted(reset.left_canceled, 'job')} canceled on purpose. "
            f"`torc rerun {reset.workflow_id} --include-canceled` runs such jobs too."
        )


def warn_canceled_again(reset: Reset) -> None:
    """Say so if some jobs of a new run cannot run, for a dependency that was left as it was."""
    if jobs := canceled_again(context.store(), reset):
        warn(
            f"{counted(len(jobs), 'job')} will not run, since a dependency that did not succeed "
            "was not reset; `torc why JOB` names it"
        )


def _preview_rows(reset: Reset) -> Iterator[Record]:
    def stored(reasons: Mapping[int, str]) -> Iterator[Record]:
        for job in jobs_at(context.store(), reset.workflow_id, reasons):
            reason = reasons[job.index]
            yield {"id": job.id, "name": job.name, "status": job.status, "reason": reason}

    yield from stored({at: reason for at, reason in reset.reasons.items() if at not in reset.added})
    for index, name in reset.added.items():
        yield {"id": None, "name": name, "status": None, "reason": reset.reasons[index]}
    yield from stored(dict.fromkeys(reset.removed, "it left the spec, and is removed"))
