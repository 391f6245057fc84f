"""Blocks of job entries, as the columns of a graph."""

from collections.abc import Sequence
from functools import partial
from itertools import repeat
from typing import Any

from torc.model.graph import NO_DETAILS, JobColumns, JobDetails
from torc.spec import fields, schema
from torc.spec.blocks import Block, Swept, place_of
from torc.spec.cycles import find_cycle
from torc.spec.errors import SpecError, at
from torc.spec.names import NameIndex
from torc.spec.profiles import Profiles
from torc.spec.records import LINKS, Records, has_tokens, select

_SHOWN_OF_CYCLE = 20


def job_columns(
    blocks: Sequence[Block[schema.Job]], index: NameIndex, profiles: Profiles, records: Records
) -> JobColumns:
    jobs = JobColumns(names=index.names)
    for block in blocks:
        common = _common_surroundings(block)
        commands, details = _commands(block), _details(block, common, records)
        if _has_tokens(block):
            filled = block.each(map(records.fill_tokens, commands, details))
            commands, details = [pair[0] for pair in filled], [pair[1] for pair in filled]
        jobs.commands += commands
        jobs.details += details
        jobs.profiles += profiles.of(block, common)
        jobs.priorities += block.column("priority")
        jobs.dependencies += select(block, index, ("depends_on", "depends_on_regexes"))
    records.add_implied_dependencies(jobs)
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
    chain = " -> ".join([*names, names[0]])
    return SpecError(f"dependency cycle: {chain} (each waits for the next)", *place)


def _commands(block: Block[schema.Job]) -> list[str]:
    commands = block.column("command")
    if any(fields.NUL in "".join(commands[n : n + 1000]) for n in range(0, block.size, 1000)):
        block.derive(lambda command: fields.refuse_nul([command], "command"), "command")
    return commands


def _has_tokens(block: Block[schema.Job]) -> bool:
    return any(
        has_tokens(entry.command) or has_tokens(entry.invocation_script)
        for entry in block.entries
        if "${" in entry.command or entry.invocation_script
    )


def _common_surroundings(block: Block[schema.Job]) -> dict[str, Any]:
    """What a whole sweep has in common goes in its profile. A lone job keeps its own."""
    if not isinstance(block, Swept):
        return {}
    entry = block.entries[0]
    with at(*block.place(0)):
        common: dict[str, Any] = {
            "env": fields.environment(entry.env),
            "workdir": _text("workdir", entry.workdir),
            "invocation_script": _text("invocation_script", entry.invocation_script),
        }
    if has_tokens(entry.invocation_script):
        del common["invocation_script"]
    return {key: value for key, value in common.items() if not block.grid.fills(value)}


def _details(
    block: Block[schema.Job], common: dict[str, Any], records: Records
) -> list[JobDetails]:
    own = [key for key in ("env", "workdir", "invocation_script") if key not in common]
    if not block.uses(*own, *(key for keys in LINKS for key in keys)):
        return [NO_DETAILS] * block.size
    env = block.derive(fields.environment, "env") if "env" in own else repeat(())
    workdirs, scripts = (
        block.derive(partial(_text, key), key) if key in own else repeat(None)
        for key in ("workdir", "invocation_script")
    )
    links = (select(block, records.indexes[section], keys) for keys, section in LINKS.items())
    return list(map(JobDetails, env, workdirs, repeat(False), scripts, *links))


def _text(key: str, text: str | None) -> str | None:
    fields.refuse_nul([text], key)
    return text or None
