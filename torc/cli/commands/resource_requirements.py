"""List and change what jobs need. A change reaches every job that has the requirement.

Example:
    torc resource-requirements update 2 --memory 16g
"""

import math
from typing import Annotated, Any

import typer

from torc.cli.row_commands import Kind, given, row_commands
from torc.model.resources import Requirement
from torc.model.units import parse_duration, parse_memory


def _fields(
    name: Annotated[str | None, typer.Option("-n", "--name", help="Its name.")] = None,
    num_cpus: Annotated[int | None, typer.Option(help="On each node. At first 1.")] = None,
    num_gpus: Annotated[
        float | None, typer.Option(help="On each node; 0.25 shares one. At first 0.")
    ] = None,
    num_nodes: Annotated[int | None, typer.Option(help="At first 1.")] = None,
    memory: Annotated[
        str | None, typer.Option("-m", "--memory", help="On each node, as in 4g. At first 1m.")
    ] = None,
    runtime: Annotated[
        str | None, typer.Option("-r", "--runtime", help="As in 2h or PT2H. At first PT1M.")
    ] = None,
) -> dict[str, Any]:
    return given(
        name=name,
        num_cpus=num_cpus,
        num_gpus=num_gpus,
        num_nodes=num_nodes,
        memory_bytes=None if memory is None else parse_memory(memory),
        runtime_seconds=None if runtime is None else math.ceil(parse_duration(runtime)),
    )


app = row_commands(
    Kind(
        "resource-requirements",
        "requirements",
        "resource requirement",
        Requirement,
        ["id", "name", "num_cpus", "memory", "num_gpus", "num_nodes", "runtime"],
        fields=_fields,
        example="-n large --num-cpus 8 --memory 16g --runtime 2h",
    )
)
