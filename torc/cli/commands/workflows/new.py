"""Defines the command `torc workflows new`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import show_record
from torc.client.builder import WorkflowBuilder
from torc.services.views import workflow_record


def command(
    name: Annotated[str, typer.Option("-n", "--name", help="Its name.")],
    description: Annotated[
        str | None, typer.Option("-d", "--description", help="What it is for.")
    ] = None,
) -> None:
    """Create a held workflow without jobs, for `torc jobs create`.

    Example:
        torc workflows new -n nightly
    """
    client = context.client()
    workflow_id = client.create(WorkflowBuilder(name, description=description), hold=True)
    record = workflow_record(client.workflow(workflow_id)) | {"workflow_id": workflow_id}
    show_record(record, f"Created workflow {workflow_id}")
