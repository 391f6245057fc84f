"""`torc workflows export`."""

from pathlib import Path
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import show_record, write_json
from torc.util.replacing import replacement


def command(
    workflow_id: OptionalWorkflowId = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="The file to write. Default: stdout.")
    ] = None,
    include_results: Annotated[
        bool, typer.Option("--include-results", help="Add every attempt's result.")
    ] = False,
    include_events: Annotated[
        bool, typer.Option("--include-events", help="Add the events that are kept.")
    ] = False,
) -> None:
    """Write a workflow as JSON, for `workflows import` on any broker.

    Example:
        torc workflows export 1 --include-results -o nightly.json
    """
    workflow_id = pick_workflow(workflow_id)
    document = context.client().export_workflow(
        workflow_id, results=include_results, events=include_events
    )
    if output is None or str(output) == "-":
        write_json(document)
        return
    _write_whole(output, document)
    record = {"workflow_id": workflow_id, "status": "success", "output_file": str(output)}
    show_record(record, f"Exported workflow {workflow_id} to {output}")


def _write_whole(path: Path, content: bytes) -> None:
    """A full disk must neither leave half a file nor cost an earlier export of the same name."""
    exists = path.exists()
    if exists and not path.is_file():
        path.write_bytes(content)  # A pipe or a device.
        return
    with replacement(path.resolve(), path.stat().st_mode if exists else 0o666) as file:
        file.write(content)
