"""Defines the command `torc jobs spawn`."""

import sys
from typing import Annotated

import typer
from msgspec.structs import replace

from torc.cli import context
from torc.cli.job_arguments import InWorkflow, pick_job
from torc.cli.render.output import show_record
from torc.model.errors import InvalidInput
from torc.parsing.conform import conform
from torc.parsing.scalars import as_json
from torc.services.jobs.lineages import Lineage
from torc.services.jobs.spawning import SpawnRequest, spawn
from torc.spec.formats import STDIN, read_document


def command(
    spawner: Annotated[
        str,
        typer.Argument(metavar="JOB", envvar="TORC_JOB_ID", help="The job that spawns them."),
    ],
    workflow: InWorkflow = None,
    lineage: Annotated[
        str | None,
        typer.Option(help="For a job that was not spawned, if the request names none either."),
    ] = None,
    show_state: Annotated[
        bool,
        typer.Option("--show-state", help="Spawn nothing; print the job's generation and state."),
    ] = False,
) -> None:
    """Add jobs that start once the calling job has ended, from a JSON request on stdin.

    The request has `jobs`, and may have `lineage` and `state`. A job has `name` and `command`, and
    may have every other key of a job in a spec. A job that runs again spawns nothing twice.

    Example:
        echo '{"jobs": [{"name": "next", "command": "./step.sh"}]}' | torc jobs spawn
    """
    store = context.store()
    job = pick_job(spawner, workflow)
    lineage = job.details.lineage or lineage or job.name
    if show_state:
        seen = Lineage(store, job, lineage)
        state = seen.state_of(seen.generation)
        return show_record({"lineage": lineage, "generation": seen.generation, "state": state})
    request = _read_request()
    answer = spawn(
        store, context.caller(), job.id, replace(request, lineage=request.lineage or lineage)
    )
    verb = "Had already spawned" if answer.is_replay else "Spawned"
    text = f"{verb} {len(answer.spawned_job_ids)} job(s); the lineage is at {answer.iteration}"
    return show_record(answer._asdict(), text)


def _read_request() -> SpawnRequest:
    if sys.stdin.isatty():
        raise InvalidInput("pipe the request in, as JSON; `torc jobs spawn --help` has an example")
    document = read_document(STDIN)
    with document.blamed():
        tree = {"jobs": document.tree} if isinstance(document.tree, list) else document.tree
        request = conform(tree, SpawnRequest, "the request")
        return replace(request, state=as_json(request.state))
