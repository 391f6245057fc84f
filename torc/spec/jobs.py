"""Blocks of job entries, as the columns of a graph."""

from collections.abc import Sequence
from itertools import chain, repeat
from operator import attrgetter
from typing import Any

from torc.model.graph import NO_DETAILS, JobColumns, JobDetails, SweptEnv
from torc.parsing.errors import SpecError, at
from torc.spec import fields, schema
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.cycles import find_cycle
from torc.spec.names import NameIndex
from torc.spec.profiles import Profiles
from torc.spec.records import LINKS, Records, add_implied_dependencies, has_tokens, select

_SHOWN_OF_CYCLE = 20


def job_columns(
    blocks: Sequence[Block[schema.Job]], index: NameIndex, profiles: Profiles, records: Records
) -> JobColumns:
    jobs = JobColumns(names=index.names)
    for block in blocks:
        _check_texts(block)
        common, own = _surroundings(block)
        commands, details = block.column("command"), _details(block, own, records)
        if _has_tokens(block):
            filled = block.each(map(records.fill_tokens, commands, details))
            commands, details = [pair[0] for pair in filled], [pair[1] for pair in filled]
        if swept_env := _swept_env(block):
            jobs.swept_env.append(SweptEnv(len(jobs.commands), block.size, swept_env))
        jobs.commands += commands
        jobs.details += details
        jobs.profiles += profiles.of(block, common)
        jobs.priorities += block.column("priority")
        jobs.dependencies += select(block, index, ("depends_on", "depends_on_regexes"))
    if records.files or records.user_data:
        add_implied_dependencies(jobs, records.sets)
    if cycle := find_cycle(jobs.dependencies):
        raise cycle_error([jobs.names[job] for job in cycle], *place_of(blocks, cycle[0]))
    return jobs


def cycle_error(names: list[str], *place: str | int) -> SpecError:
    if len(names) == 1:
        return SpecError(
            f"dependency cycle: {names[0]} -> {names[0]} (it waits for itself)", *place
        )
    if len(names) > _SHOWN_OF_CYCLE:
        names = [*names[:10], f"({len(names) - 15:,} more)", *names[-5:]]
    links = " -> ".join([*names, names[0]])
    return SpecError(f"dependency cycle: {links} (each waits for the next)", *place)


def _check_texts(block: Block[schema.Job]) -> None:
    for key in ("name", "command", "workdir", "invocation_script"):
        for row, text in enumerate(map(attrgetter(key), block.entries)):
            if text and ("\0" in text or not text.isascii()):
                fields.check_text(text, *block.place(row), key)


def _has_tokens(block: Block[schema.Job]) -> bool:
    texts = (map(attrgetter(key), block.entries) for key in ("command", "invocation_script"))
    return any(map(has_tokens, filter(None, chain(*texts))))


def _surroundings(block: Block[schema.Job]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """`env`, `workdir` and `invocation_script`: those for the profile, and each job's own.

    What a whole sweep has in common goes in its profile, which is stored once.
    """
    keys = ("workdir", "invocation_script")
    if not isinstance(block, Swept):
        own = {key: block.column(key) for key in keys if block.uses(key)}
        if block.uses("env"):
            own["env"] = block.derive(fields.environment, "env")
        return {}, own
    entry, grid = block.entries[0], block.grid
    common: dict[str, Any] = {}
    own = {}
    for key in keys:
        text = getattr(entry, key)
        if text and (grid.fills(text) or has_tokens(text)):
            own[key] = block.column(key)
        else:
            common[key] = text or None
    with at(*block.place(0)):
        env = fields.environment(entry.env)
        common["env"] = tuple(pair for pair in env if not grid.fills(pair[1]))
    return common, own


def _swept_env(block: Block[schema.Job]) -> dict[str, list[str]]:
    if not isinstance(block, Swept):
        return {}
    with at(*block.place(0)):
        env = fields.environment(block.entries[0].env)
        return {name: column for name, text in env if (column := block.grid.vary(text))}


def _details(
    block: Block[schema.Job], own: dict[str, list[Any]], records: Records
) -> list[JobDetails]:
    if not own and not block.uses(*chain(*LINKS)):
        return [NO_DETAILS] * block.size
    env = own.get("env", repeat(()))
    workdirs, scripts = (own.get(key, repeat(None)) for key in ("workdir", "invocation_script"))
    links = (select(block, records.indexes[section], keys) for keys, section in LINKS.items())
    return list(map(JobDetails, env, workdirs, repeat(False), scripts, *links))
