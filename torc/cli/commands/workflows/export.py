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

    Only you can read the file, since commands and variables may hold secrets.

    Example:
        torc workflows export 1 --include-results -o nightly.json
    """
    from torc.services.exports.exporting import export_pieces

    workflow_id = pick_workflow(workflow_id)
    pieces = export_pieces(
        context.store(), workflow_id, results=include_results, events=include_events
    )
    if output is None or str(output) == "-":
        _make_stdout_private()
        for piece in pieces:
            write_json(piece)
        return
    _write_whole(output, pieces)
    record = {"workflow_id": workflow_id, "status": "success", "output_file": str(output)}
    show_record(record, f"Exported workflow {workflow_id} to {output}")


def _write_whole(path: Path, pieces: list[bytes]) -> None:
    """A full disk must neither leave half a file nor cost an earlier export of the same name."""
    is_pipe_or_device = path.exists() and not path.is_file()
    with path.open("wb") if is_pipe_or_device else replacement(path.resolve()) as file:
        file.writelines(pieces)


def _make_stdout_private() -> None:
    """After `> FILE`, the shell has made a file that others may read."""
    if sys.platform != "win32":
        with suppress(OSError):
            if stat.S_ISREG(mode := os.fstat(sys.stdout.fileno()).st_mode):
                os.fchmod(sys.stdout.fileno(), mode & stat.S_IRWXU)
