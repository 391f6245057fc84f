"""Defines the command `torc workflows export`."""

import os
import stat
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, pick_workflow
from torc.cli.render.output import show_record, write_json
from torc.util.replacing import write_private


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

    Only you can read the file, since commands and variables may hold secrets.

    Example:
        torc workflows export 1 --include-results -o nightly.json
    """
    workflow_id = pick_workflow(workflow_id)
    document = context.client().export_workflow(
        workflow_id, results=include_results, events=include_events
    )
    if output is None or str(output) == "-":
        _make_stdout_private()
        write_json(document)
        return
    _write_whole(output, document)
    record = {"workflow_id": workflow_id, "status": "success", "output_file": str(output)}
    show_record(record, f"Exported workflow {workflow_id} to {output}")


def _write_whole(path: Path, content: bytes) -> None:
    """A full disk must neither leave half a file nor cost an earlier export of the same name."""
    if path.exists() and not path.is_file():
        path.write_bytes(content)  # A pipe or a device.
    else:
        write_private(path.resolve(), content)


def _make_stdout_private() -> None:
    """After `> FILE`, the shell has made a file that others may read."""
    if sys.platform != "win32":
        with suppress(OSError):
            if stat.S_ISREG(mode := os.fstat(sys.stdout.fileno()).st_mode):
                os.fchmod(sys.stdout.fileno(), mode & stat.S_IRWXU)
