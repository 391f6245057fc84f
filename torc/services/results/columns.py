"""Reads the parameters and numeric metrics of a workflow's completed jobs, column by column."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from torc.model.attempts import Outcome
from torc.services.results.block_cache import ResultBlocks
from torc.store import Store
from torc.store.layout.state_codes import StateCode
from torc.util.nested import flattened

OWN_MEASURES = ("exec_seconds", "peak_memory_bytes")
"""What torc measures of every job, beside the metrics that the job writes."""


class Block(NamedTuple):
    """The values of some jobs: for each name, a value by the position of each job that has it."""

    parameters: dict[str, dict[int, str]]
    metrics: dict[str, dict[int, float]]
    """NaN stands for any number that is not finite."""


class Columns:
    """The parameters and metrics of a workflow's completed jobs."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        self._blocks = list(blocks)
        self.parameter_names = list({name: 0 for each in self._blocks for name in each.parameters})
        written = {name: 0 for each in self._blocks for name in each.metrics}
        self.metric_names = sorted(written, key=OWN_MEASURES.__contains__)
        """Those that the jobs wrote come first."""

    def parameter(self, name: str) -> dict[int, str]:
        """Return a parameter as each job spells it, by the job's position."""
        column: dict[int, str] = {}
        for block in self._blocks:
            column |= block.parameters.get(name, {})
        return column

    def metric(self, name: str) -> dict[int, float]:
        """Return a metric, by the position of each job that has it as a number."""
        column: dict[int, float] = {}
        for block in self._blocks:
            column |= block.metrics.get(name, {})
        return column


class ColumnReader:
    """Reads the columns of one workflow, again and again until it is edited or rerun."""

    def __init__(self) -> None:
        self._blocks = ResultBlocks[Block]()

    def read(self, store: Store, workflow_id: int) -> Columns:
        """Return the columns as they are now."""
        states = store.jobs.states(workflow_id)

        def read_block(indexes: range) -> Block:
            completed = [at for at in indexes if states.codes[at] == StateCode.COMPLETED]
            return _read_block(store, workflow_id, completed)

        return Columns(self._blocks.values(states, read_block))


def _read_block(store: Store, workflow_id: int, indexes: list[int]) -> Block:
    parameters: dict[str, dict[int, str]] = defaultdict(dict)
    metrics: dict[str, dict[int, float]] = defaultdict(dict)
    # The job's own parameters count, since an edit may have corrected those of its result.
    for index, spelled in store.jobs.parameters(workflow_id, indexes):
        for name, text in spelled:
            parameters[name][index] = text
    for index, result in store.results.last(workflow_id, indexes).items():
        if result.outcome != Outcome.COMPLETED:
            continue
        measures = result.measures
        for name, value in flattened(_decoded(measures.metrics)) if measures.metrics else ():
            if type(value) is float or type(value) is int:
                name = f"metrics.{name}" if name in OWN_MEASURES else name
                metrics[name][index] = value if -1e300 < value < 1e300 else math.nan
        metrics["exec_seconds"][index] = measures.exec_seconds
        if measures.peak_memory_bytes is not None:
            metrics["peak_memory_bytes"][index] = measures.peak_memory_bytes
    return Block(parameters, metrics)


def _decoded(text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:  # It has NaN or an infinity, which only the slower reader takes.
        return json.loads(text)
