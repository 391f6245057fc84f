"""Turns a spec's tree into a graph."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from torc.model.graph import JobColumns, JobGraph, Sweep
from torc.model.workflow import RandomSeeds
from torc.parsing.conform import conform
from torc.parsing.errors import SpecError, at
from torc.spec import schema
from torc.spec.actions import action
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.checks import misfits
from torc.spec.jobs import job_columns, link_jobs
from torc.spec.names import NameIndex, Sets
from torc.spec.profiles import Profiles
from torc.spec.records import Records
from torc.spec.sweeps.expansion import Expander
from torc.spec.sweeps.seeds import SeedSource
from torc.spec.variables import Variables
from torc.spec.workflow import workflow_settings


@dataclass
class Built:
    """A graph, with what is needed to trace its jobs to their entries in the file."""

    graph: JobGraph
    job_entries: int
    entry_of: Callable[[int], int]
    file_entries: int = 0
    failed_check: SpecError | None = None


class Sections:
    """A spec that has been read and expanded, except that its jobs are not yet in columns."""

    def __init__(
        self, tree: Any, folder: Path, warnings: list[str], drawn: RandomSeeds | None = None
    ) -> None:
        """`folder` is where the spec's files are looked for first. Seeds that were `drawn` stay."""
        if isinstance(tree, dict) and "$schema" in tree:
            tree = {key: value for key, value in tree.items() if key != "$schema"}
        variables = Variables(tree)
        self.spec = spec = conform(variables.fill(tree), schema.Spec, "a spec")

        seeds = SeedSource(drawn)
        self.expander = expander = Expander(spec, folder, warnings, seeds)
        self.blocks = expander.blocks("jobs", spec.jobs)
        files = expander.blocks("files", spec.files)
        user_data = expander.blocks("user_data", spec.user_data)
        variables.check_against(expander.grids)
        settings = workflow_settings(spec, expander.fill_shared, warnings)
        self.settings = replace(settings, random_seeds=seeds.drawn)

        sets = Sets()
        self.profiles = Profiles.of_spec(spec, warnings)
        self.index = NameIndex.of_blocks("job", self.blocks, sets)
        self.records = Records.of_blocks(files, user_data, sets)

    def graph(self, jobs: JobColumns) -> JobGraph:
        """Make a workflow of these sections and of jobs, whose dependencies this completes."""
        records, profiles = self.records, self.profiles
        jobs.names = self.index.names.copy()
        implies = bool(records.files or records.user_data)
        link_jobs(jobs, records.sets, records.files, self.blocks, implies=implies)
        return JobGraph(
            self.settings,
            jobs,
            sweeps=_sweeps(self.blocks),
            files=records.files.copy(),
            user_data=records.user_data.copy(),
            requirements=list(profiles.requirements.values()),
            failure_handlers=list(profiles.failure_handlers.values()),
            schedulers=list(profiles.schedulers.values()),
        )


def build_graph(
    tree: Any, folder: Path, warnings: list[str], drawn: RandomSeeds | None = None
) -> Built:
    """Read a whole spec. `folder` is where the files that it names are looked for first."""
    read = Sections(tree, folder, warnings, drawn)
    spec, blocks, index, profiles = read.spec, read.blocks, read.index, read.profiles
    graph = read.graph(job_columns(blocks, index, profiles, read.records))
    for position, entry in enumerate(spec.actions):
        with at("actions", position):
            graph.actions.append(action(entry, index, profiles.schedulers))

    for grid in read.expander.grids:
        grid.forget()
    built = Built(graph, len(spec.jobs), lambda job: int(place_of(blocks, job)[1]), len(spec.files))
    if misfit := next(misfits(graph, profiles.distinct), None):
        job = graph.jobs.profiles.index(misfit[0])
        cause = (
            f"job {index.names[job]!r} does not fit: {misfit[1]} (--skip-checks skips this check)"
        )
        built.failed_check = SpecError(cause, *place_of(blocks, job), "resource_requirements")
    return built


def _sweeps(blocks: Sequence[Block[schema.Job]]) -> list[Sweep]:
    sweeps, first = [], 0
    for block in blocks:
        if isinstance(block, Swept):
            sweeps.append(Sweep(block.entries[0].name, first, block.size))
        first += block.size
    return sweeps
