"""Defines the command `torc workflows import`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.command_files import read_text
from torc.cli.render.output import show_record
from torc.util.text import counted


def command(
    file: Annotated[str, typer.Argument(metavar="FILE", help="An export; `-` is stdin.")],
    name: Annotated[str | None, typer.Option(help="Give it another name.")] = None,
    skip_results: Annotated[
        bool, typer.Option("--skip-results", help="Leave results out, so that every job runs.")
    ] = False,
    skip_events: Annotated[bool, typer.Option("--skip-events", help="Leave events out.")] = False,
) -> None:
    """Create a held workflow, with new ids, from an export of torc or of the original Torc.

    If an export of torc has results, finished jobs stay finished. All others are uninitialized.

    Example:
        torc workflows import nightly.json
    """
    client = context.client()
    workflow_id = client.import_workflow(
        read_text(file), name=name, results=not skip_results, events=not skip_events
    )
    workflow = client.workflow(workflow_id)
    record = {
        "workflow_id": workflow_id,
        "status": "success",
        "workflow_name": workflow.settings.name,
        "jobs": workflow.total_jobs,
    }
    show_record(
        record, f"Imported workflow {workflow_id}, with {counted(workflow.total_jobs, 'job')}"
    )
