"""Defines the command `torc jobs create-from-file`."""

import math
from itertools import count
from typing import Annotated

import typer
from msgspec.structs import replace

from torc.cli import context
from torc.cli.command_files import read_commands
from torc.cli.options import WorkflowId
from torc.cli.render.output import show_record
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.model.units import parse_duration, parse_memory
from torc.services.jobs.adding import unused_names
from torc.spec.job_spec import NewJob
from torc.util.text import counted


def command(
    workflow_id: WorkflowId,
    file: Annotated[str, typer.Argument(metavar="FILE", help="One command a line; `-` is stdin.")],
    cpus_per_job: Annotated[int, typer.Option(min=1, help="What each job needs.")] = 1,
    memory_per_job: Annotated[str, typer.Option(help="As in 4g. Above 1m it is enforced.")] = "1m",
    runtime_per_job: Annotated[str, typer.Option(help="As in 2h or PT2H.")] = "PT1M",
) -> None:
    """Add a job for each line of a file, but for blank lines and those that start with #.

    Example:
        torc jobs create-from-file 1 commands.txt --cpus-per-job 4 --memory-per-job 8g
    """
    needs = Requirement(
        num_cpus=cpus_per_job,
        memory_bytes=parse_memory(memory_per_job),
        runtime_seconds=math.ceil(parse_duration(runtime_per_job)),
    )
    client, commands = context.client(), read_commands(file)
    names = unused_names(client.store, workflow_id, len(commands))
    requirement_id = None
    if needs != DEFAULT_REQUIREMENT:
        taken = {row.value.name for row in client.requirements.all(workflow_id)}
        name = next(name for n in count(1) if (name := f"from_file_{n}") not in taken)
        requirement_id = client.requirements.add(workflow_id, replace(needs, name=name)).id
    jobs = [
        NewJob(name, line, resource_requirements_id=requirement_id)
        for name, line in zip(names, commands, strict=True)
    ]
    job_ids = client.add_jobs(workflow_id, jobs)
    record = {"workflow_id": workflow_id, "status": "success", "jobs_created": len(job_ids)}
    show_record(record, f"Created {counted(len(job_ids), 'job')} in workflow {workflow_id}")
