"""Builds a task that uses `torc.Sweep`: a matrix with ranges, files or random seeds as axes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from torc.model.errors import InvalidInput
from torc.parsing.errors import SpecError
from torc.spec.sweeps.parameters import parse_parameter
from torc.spec.sweeps.seeds import SeedSource
from torc.spec.sweeps.templates import Value

SEEDS = SeedSource()
"""One for the whole run, so that axes of the same name get the same seeds."""


def elaborate(context: Any, task: Any, name: str) -> Any:
    """Spell out the axes that are not lists, and have DV Flow build the matrix."""
    if not (task.strategy and task.strategy.matrix):
        raise InvalidInput(f"task {name} uses torc.Sweep, so it needs `strategy: {{matrix: ...}}`")
    matrix = {}
    for axis, written in task.strategy.matrix.items():
        matrix[axis] = values = context.expand(written) if isinstance(written, str) else written
        if not isinstance(values, list) and "${{" not in str(values):
            try:
                read = parse_parameter(axis, values, Path(task.srcinfo.file).parent, SEEDS)
            except SpecError as error:
                raise InvalidInput(f"task {name}, axis {axis}: {error.cause}") from None
            matrix[axis] = list(map(_plain, read))
    return context.buildDefault(replace(task, strategy=replace(task.strategy, matrix=matrix)), name)


def _plain(value: Value) -> int | float | str:
    return value if isinstance(value, int | float | str) else value.text
