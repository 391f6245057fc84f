"""Checks `JobSpec`s and turns them into the columns of a graph, for every way of adding a job."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

from torc.model.graph import NO_DETAILS, JobColumns, JobDetails, JobGraph, JobProfile, SweptEnv
from torc.model.workflow import File
from torc.parsing.errors import SpecError, at
from torc.spec import fields
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.cycles import find_cycle
from torc.spec.implied import add_implied_dependencies, depends_on_folder
from torc.spec.job_spec import LINKS, OWN_FIELDS, JobSpec, check_required_text
from torc.spec.names import NameIndex, Sets
from torc.spec.profiles import Profiles
from torc.spec.records import Records, has_tokens, select

DEPENDENCIES = ("depends_on", "depends_on_regexes")
_SHOWN_OF_CYCLE = 20


def job_columns(
    blocks: Sequence[Block[JobSpec]],
    index: NameIndex,
    profiles: Profiles,
    records: Records,
    *,
    fills_tokens: bool = True,
) -> JobColumns:
    """Read blocks of jobs, all but their names. `link_jobs` then completes their dependencies."""
    jobs = JobColumns()
    for block in blocks:
        _check_texts(block)
        common, own = _common_and_own(block)
        commands, details = block.column("command"), _details(block, own, records)
        if fills_tokens and uses_tokens(block):
            filled = block.each(map(records.fill_tokens, commands, details))
            commands, details = [pair[0] for pair in filled], [pair[1] for pair in filled]
        column = profiles.column(block, common)
        if isinstance(block, Swept):
            swept = SweptEnv(
                len(jobs.commands), block.size, _swept_env(block), block.grid.spellings()
            )
            jobs.swept_env.append(swept)
        elif block.uses("parameters"):
            names = (tuple(entry.parameters or ()) for entry in block.entries)
            column = list(map(profiles.with_parameters, column, names))
        jobs.commands += commands
        jobs.details += details
        jobs.profiles += column
        jobs.priorities += block.column("priority")
        jobs.dependencies += select(block, index, DEPENDENCIES)
    return jobs


def job_details(job: JobSpec, records: Records) -> JobDetails:
    """Read what a single job has of its own, for a caller that has no block of jobs yet."""
    values = {key: getattr(job, key) for key in OWN_FIELDS}
    for key, value in values.items():
        if isinstance(value, str):
            fields.check_text(value, key)
    for keys, section in LINKS.items():
        names, patterns = getattr(job, keys[0]), getattr(job, keys[1])
        if names or patterns:
            values[keys[0]] = records.indexes[section].select(keys, names, patterns)
    values["parameter_values"] = fields.parameter_values(job.parameters)
    return JobDetails(env=fields.environment(job.env), **values)


def link_jobs(
    jobs: JobColumns,
    sets: Sets,
    files: Sequence[File],
    blocks: Sequence[Block[JobSpec]] = (),
    *,
    folder: str | None = None,
    implies: bool = True,
) -> None:
    """Make each job of a whole graph wait for the writers of what it reads, and refuse a cycle."""
    if implies:
        add_implied_dependencies(jobs, sets, files, folder)
    if cycle := find_cycle(jobs.dependencies):
        place = place_of(blocks, cycle[0]) if blocks else ()
        raise cycle_error([jobs.names[job] for job in cycle], *place)


def linked_in(graph: JobGraph, folder: str | None) -> JobGraph:
    """Return a graph with the further dependencies that show once its folder is known."""
    if not depends_on_folder(graph.jobs, graph.files):
        return graph
    jobs = replace(graph.jobs, dependencies=graph.jobs.dependencies.copy())
    # The details stay, since what was implied before would now pass for `depends_on`.
    link_jobs(replace(jobs, details=jobs.details.copy()), Sets(), graph.files, folder=folder)
    return replace(graph, jobs=jobs)


def cycle_error(names: list[str], *place: str | int) -> SpecError:
    """Describe a cycle of jobs, of which each waits for the next."""
    if len(names) == 1:
        return SpecError(
            f"dependency cycle: {names[0]} -> {names[0]} (it waits for itself)", *place
        )
    if len(names) > _SHOWN_OF_CYCLE:
        names = [*names[:10], f"({len(names) - 15:,} more)", *names[-5:]]
    links = " -> ".join([*names, names[0]])
    return SpecError(f"dependency cycle: {links} (each waits for the next)", *place)


def uses_tokens(block: Block[JobSpec]) -> bool:
    """Tell whether any job of a block has a token such as `${files.input.NAME}`."""
    texts = (map(attrgetter(key), block.entries) for key in ("command", "invocation_script"))
    return any(map(has_tokens, filter(None, chain(*texts))))


def _check_texts(block: Block[JobSpec]) -> None:
    for key in ("name", "command"):
        block.each(map(check_required_text, repeat(key), map(attrgetter(key), block.entries)))
    for key in filter(block.uses, OWN_FIELDS):
        for row, value in enumerate(map(attrgetter(key), block.entries)):
            if isinstance(value, str):
                fields.check_text(value, *block.place(row), key)


def _common_and_own(block: Block[JobSpec]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Split the fields of `JobDetails` into values for the profile and columns of each job's own.

    What a whole sweep has in common goes in its profile where it can, since that is stored once.
    """
    used = list(filter(block.uses, OWN_FIELDS))
    if not isinstance(block, Swept):
        own = {key: block.column(key) for key in used}
        if block.uses("env"):
            own["env"] = block.derive(fields.environment, "env")
        if block.uses("parameters"):
            written = map(attrgetter("parameters"), block.entries)
            own["parameter_values"] = block.each(map(fields.parameter_values, written))
        return {}, own
    entry, grid = block.entries[0], block.grid
    common: dict[str, Any] = {"parameter_names": tuple(grid.names)}
    own = {}
    for key in used:
        value = getattr(entry, key)
        is_text = isinstance(value, str)
        if hasattr(JobProfile, key) and is_text and not (grid.fills(value) or has_tokens(value)):
            common[key] = value
        else:
            own[key] = block.column(key)
    with at(*block.place(0)):
        env = fields.environment(entry.env)
        common["env"] = tuple(pair for pair in env if not grid.fills(pair[1]))
    return common, own


def _swept_env(block: Swept[Any]) -> dict[str, list[str]]:
    with at(*block.place(0)):
        env = fields.environment(block.entries[0].env)
        return {name: column for name, text in env if (column := block.grid.vary(text))}


def _details(
    block: Block[JobSpec], own: dict[str, list[Any]], records: Records
) -> list[JobDetails]:
    links = {
        keys[0]: select(block, records.indexes[section], keys)
        for keys, section in LINKS.items()
        if block.uses(*keys)
    }
    if not (given := own | links):
        return [NO_DETAILS] * block.size
    columns: list[Iterable[Any]] = [
        given.get(key) or repeat(getattr(NO_DETAILS, key)) for key in JobDetails.__struct_fields__
    ]
    return list(map(JobDetails, *columns))
