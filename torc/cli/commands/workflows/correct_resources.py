"""Defines the command `torc workflows correct-resources`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.job_arguments import pick_ids
from torc.cli.options import DryRun, OptionalWorkflowId, pick_workflow
from torc.cli.render.output import note, show_list
from torc.cli.render.tables import Column
from torc.services.costs.amounts import Multipliers
from torc.services.views import requirement_fields

_DEFAULTS = Multipliers()
_AMOUNTS = {"num_cpus": "CPUs", "memory": "Memory", "runtime": "Runtime"}


def command(
    workflow_id: OptionalWorkflowId = None,
    job_ids: Annotated[
        list[str] | None, typer.Option(metavar="JOBS", help="Only the requirements of these jobs.")
    ] = None,
    cpu_multiplier: Annotated[
        float, typer.Option(help="CPUs over the most that were used.")
    ] = _DEFAULTS.cpus,
    memory_multiplier: Annotated[
        float, typer.Option(help="Memory over the highest peak.")
    ] = _DEFAULTS.memory,
    runtime_multiplier: Annotated[
        float, typer.Option(help="Runtime over the longest time.")
    ] = _DEFAULTS.runtime,
    no_downsize: Annotated[bool, typer.Option("--no-downsize", help="Only raise.")] = False,
    dry_run: DryRun = False,
) -> None:
    """Fit a workflow's resource requirements to what their jobs used. No job runs again.

    An amount is raised if a job needed more. It is lowered only if every job that has the
    requirement has completed and was measured.

    Example:
        torc workflows correct-resources 1 --dry-run
    """
    from torc.services.costs.jobs import correct_resources

    workflow_id = pick_workflow(workflow_id)
    corrections = correct_resources(
        context.store(),
        workflow_id,
        job_ids=pick_ids(job_ids, workflow_id) if job_ids else None,
        cpu_multiplier=cpu_multiplier,
        memory_multiplier=memory_multiplier,
        runtime_multiplier=runtime_multiplier,
        downsize=not no_downsize,
        dry_run=dry_run,
    )
    rows = [
        {"id": each.id, "name": each.old.name}
        | {f"old_{key}": requirement_fields(each.old)[key] for key in _AMOUNTS}
        | {key: requirement_fields(each.new)[key] for key in _AMOUNTS}
        | {"not_lowered_since": each.note or None}
        for each in corrections
    ]
    amounts = (
        column
        for key, title in _AMOUNTS.items()
        for column in (Column(f"old_{key}", title), Column(key, "Becomes"))
    )
    noted = ["not_lowered_since"] if any(each.note for each in corrections) else []
    show_list(rows, ["id", "name", *amounts, *noted], empty="No requirement needs a change.")
    if any(each.new != each.old for each in corrections):
        note(
            "Nothing was changed."
            if dry_run
            else "The workflow has the new amounts. Copy them to its spec to keep them."
        )
