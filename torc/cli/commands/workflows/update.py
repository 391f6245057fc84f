"""Defines the command `torc workflows update`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.options import OptionalWorkflowId, json_value, pick_workflow
from torc.cli.render.output import show_record
from torc.model.errors import InvalidInput
from torc.services.views import workflow_record


def command(
    workflow_id: OptionalWorkflowId = None,
    name: Annotated[str | None, typer.Option("-n", "--name", help="A new name.")] = None,
    description: Annotated[
        str | None, typer.Option("-d", "--description", help="A new description.")
    ] = None,
    project: Annotated[str | None, typer.Option(help="A new project.")] = None,
    metadata: Annotated[
        str | None, typer.Option(metavar="JSON", help="An object, in place of the old one.")
    ] = None,
    owner_user: Annotated[str | None, typer.Option(help="Whose workflow it is.")] = None,
) -> None:
    """Change what describes a workflow.

    Example:
        torc workflows update 1 --name nightly --metadata '{"ticket": 42}'
    """
    if {name, description, project, metadata, owner_user} == {None}:
        raise typer.BadParameter("give something to change")
    values = None if metadata is None else json_value(metadata, "--metadata")
    if metadata is not None and not isinstance(values, dict):
        raise InvalidInput('--metadata must be a JSON object, as in {"ticket": 42}')
    workflow = context.client().update_workflow(
        pick_workflow(workflow_id),
        name=name,
        description=description,
        project=project,
        metadata=values,
        user=owner_user,
    )
    show_record(workflow_record(workflow), f"Updated workflow {workflow.id}")
