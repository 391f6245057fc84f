"""Defines the command `torc create`."""

from typing import Annotated

import typer

from torc.cli import context, creating
from torc.cli.options import MaxFailures, TaskNames
from torc.cli.render.output import show_json, show_record
from torc.model.errors import InvalidInput
from torc.util.text import counted


def command(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or `-` for stdin.")],
    tasks: TaskNames = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only check the spec. Needs no broker.")
    ] = False,
    hold: Annotated[
        bool,
        typer.Option("--hold", help="Release no job until `run`, `submit` or `workflows init`."),
    ] = False,
    max_failures: MaxFailures = None,
    skip_checks: Annotated[
        bool, typer.Option("--skip-checks", help="Accept jobs that outgrow their scheduler.")
    ] = False,
    no_resource_monitoring: Annotated[
        bool, typer.Option("--no-resource-monitoring", help="Record no memory or CPU use.")
    ] = False,
) -> None:
    """Store a workflow. Its jobs become ready, and daemons start on them at once.

    Examples:
        torc create spec.yaml
        torc create spec.yaml --dry-run
    """
    if dry_run:
        _check(spec, tasks, skip_checks)
        return
    loaded = creating.load(
        spec, tasks=tasks, skip_checks=skip_checks, resource_monitoring=not no_resource_monitoring
    )
    creating.set_max_failures(loaded.graph, max_failures)
    workflow_id = creating.create(loaded.graph, hold=hold)
    message = f"Created workflow {workflow_id}"
    record = {"workflow_id": workflow_id, "status": "success", "message": message}
    show_record(record | {"id": workflow_id}, message)


def _check(spec: str, tasks: list[str] | None, skip_checks: bool) -> None:
    is_json = context.output_format() == "json"
    try:
        loaded = creating.load(spec, tasks=tasks, skip_checks=skip_checks)
    except InvalidInput as error:
        if is_json:
            show_json({"valid": False, "errors": [str(error)], "warnings": [], "summary": None})
        raise
    summary = loaded.summary
    if is_json:
        show_json({"valid": True, "errors": [], "warnings": loaded.warnings, "summary": summary})
        return
    counts = {key: value for key, value in summary.items() if key.endswith("_count")}
    links = summary["dependency_count"]
    show_record(
        {"valid": True, "workflow_name": summary["workflow_name"], **counts},
        f"{summary['workflow_name']} is valid: {counted(summary['job_count'], 'job')}, "
        f"{links:,} {'dependency' if links == 1 else 'dependencies'}, "
        f"{counted(summary['file_count'], 'file')}, {counted(summary['action_count'], 'action')}",
    )
