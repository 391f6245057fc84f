"""Defines the command `torc jobs create`."""

from typing import Annotated, Any

import typer

from torc.cli import context
from torc.cli.commands.jobs.get import show_job
from torc.cli.job_arguments import (
    pick_ids,
)
from torc.cli.options import OptionalWorkflowId, id_list, pick_workflow
from torc.model.errors import InvalidInput
from torc.model.labels import labels_from_flags
from torc.parsing.conform import Kind, conform, fields_of, kind_of
from torc.spec.formats import yaml
from torc.spec.job_spec import NewJob


def command(
    name: Annotated[str, typer.Option("-n", "--name", help="Unique in the workflow.")],
    command: Annotated[str, typer.Option("-c", "--command", help="A shell command.")],
    workflow_id: OptionalWorkflowId = None,
    resource_requirements_id: Annotated[
        int | None,
        typer.Option("-r", "--resource-requirements-id", metavar="ID", help="What it needs."),
    ] = None,
    blocking_job_ids: Annotated[
        list[str] | None,
        typer.Option(
            "-b", "--blocking-job-ids", metavar="JOBS", help="The jobs that it waits for."
        ),
    ] = None,
    input_file_ids: Annotated[
        list[str] | None,
        typer.Option("-i", "--input-file-ids", metavar="IDS", help="The files that it reads."),
    ] = None,
    output_file_ids: Annotated[
        list[str] | None,
        typer.Option("-o", "--output-file-ids", metavar="IDS", help="The files that it writes."),
    ] = None,
    label: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label that its runner must have.")
    ] = None,
    priority: Annotated[int, typer.Option(help="Higher goes first.")] = 0,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other key of a job in a spec."),
    ] = None,
) -> None:
    """Add a job to a workflow. Unless the workflow is held, the job can start at once.

    Repeat an option, or use commas, to give several jobs, ids or labels. With `--set`, write a
    list or a mapping as in YAML.

    Example:
        torc jobs create 1 -n report -c ./report.sh -b 5,6
        torc jobs create 1 -n fit -c ./fit.sh --set timeout=2h --set 'env={SEED: 7}'
    """
    workflow_id = pick_workflow(workflow_id)
    fields = {
        "name": name,
        "command": command,
        "priority": priority,
        "labels": labels_from_flags(label or ()),
        "resource_requirements_id": resource_requirements_id,
        "depends_on_job_ids": pick_ids(blocking_job_ids, workflow_id),
        "input_file_ids": id_list(input_file_ids),
        "output_file_ids": id_list(output_file_ids),
    }
    for key, value in map(_read_setting, settings or ()):
        if fields.get(key):
            raise InvalidInput(f"{key!r} is given twice")
        fields[key] = value
    job = conform(fields, NewJob, "the job")
    client = context.client()
    (job_id,) = client.add_jobs(workflow_id, [job])
    show_job(client.job(job_id), f"Created job {job_id}")


def _read_setting(setting: str) -> tuple[str, Any]:
    key, equals, text = setting.partition("=")
    if not equals:
        raise InvalidInput(f"--set takes KEY=VALUE, not {setting!r}")
    is_scalar = kind_of(fields_of(NewJob).get(key, str))[0] is Kind.SCALAR
    return key, text if is_scalar else yaml.parse(text)
