"""Defines the command `torc workflows execution-plan`."""

from typing import Annotated, Any

import msgspec
import typer

from torc.cli import context, creating
from torc.cli.options import TaskNames
from torc.cli.render.output import show_list
from torc.cli.render.tables import Column
from torc.services.graphs.execution_plan import plan_of_spec, plan_of_workflow

_MOST_NAMED = 5


def command(
    target: Annotated[
        str, typer.Argument(metavar="SPEC|ID", help="A spec file, `-` for stdin, or an id.")
    ],
    tasks: TaskNames = None,
) -> None:
    """List the stages in which jobs become ready, with the actions that fire at each.

    A job waits only for its own dependencies, not for the whole stage before it.

    Example:
        torc workflows execution-plan spec.yaml
    """
    source = creating.source_of(target, tasks, skip_checks=True)
    if isinstance(source, int):
        stages = plan_of_workflow(context.store(), source)
    else:
        stages = plan_of_spec(source)
    records = (
        {
            "stage": number,
            "job_count": len(stage.job_names),
            "job_names": stage.job_names,
            "actions": [
                msgspec.to_builtins(msgspec.structs.replace(action, jobs=()))
                for action in stage.actions
            ],
        }
        for number, stage in enumerate(stages, 1)
    )
    columns = (
        "stage",
        "job_count",
        Column("job_names", "Jobs", _some),
        Column("actions", None, _do),
    )
    show_list(records, columns, empty="The workflow has no jobs.")


def _some(names: list[str]) -> str:
    return ", ".join(names if len(names) <= _MOST_NAMED else [*names[:3], "...", names[-1]])


def _do(actions: list[dict[str, Any]]) -> str:
    return "; ".join(
        f"schedule {action.get('num_allocations', 1)} of {action['scheduler']}"
        if action["action_type"] == "schedule_nodes"
        else f"run {' && '.join(action.get('commands', ()))}"
        for action in actions
    )
