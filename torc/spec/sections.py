"""Reads the named records that jobs refer to: requirements, failure handlers and schedulers."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from torc.model.resources import ASSUMED_RUNTIME_SECONDS, Requirement, checked_gpus
from torc.model.units import parse_duration, parse_memory, parse_walltime
from torc.model.workflow import FailureHandler, RetryRule, SlurmScheduler
from torc.parsing.errors import SpecError, at
from torc.spec import fields, schema

Named = TypeVar("Named", Requirement, FailureHandler, SlurmScheduler)


def by_name(section: str, entries: Sequence[Any], read: Callable[[Any], Named]) -> dict[str, Named]:
    """Read each entry of a section, and refuse a name that is given twice."""
    records: dict[str, Named] = {}
    for position, entry in enumerate(entries):
        with at(section, position):
            record = read(entry)
        if not record.name:
            record = msgspec.structs.replace(record, name=f"scheduler_{position + 1}")
        if record.name in records:
            first = (section, list(records).index(record.name), "name")
            cause = f"duplicate name {record.name!r} in {section!r}"
            raise SpecError(cause, section, position, "name", first=first)
        records[record.name] = record
    return records


def requirement(entry: schema.Requirement) -> Requirement:
    """An entry as a stored requirement, in bytes and seconds."""
    with at("memory"):
        memory = parse_memory(entry.memory)
    with at("runtime"):
        runtime = None if entry.runtime is None else math.ceil(parse_duration(entry.runtime))
    with at("num_gpus"):
        gpus = checked_gpus(entry.num_gpus)
    return Requirement(
        name=entry.name,
        num_cpus=entry.num_cpus,
        memory_bytes=memory,
        num_gpus=gpus,
        num_nodes=entry.num_nodes,
        runtime_seconds=ASSUMED_RUNTIME_SECONDS if runtime is None else runtime,
        limits=fields.limits(entry.limits),
        states_one_hour=runtime == ASSUMED_RUNTIME_SECONDS,
    )


def failure_handler(entry: schema.FailureHandler) -> FailureHandler:
    """An entry as a stored handler, with its delays in seconds."""
    rules = []
    for position, rule in enumerate(entry.rules):
        values = msgspec.structs.asdict(rule)
        fields.check_text(rule.recovery_script, "rules", position, "recovery_script")
        with at("rules", position, "delay"):
            values["delay_seconds"] = fields.seconds(values.pop("delay"))
        rules.append(RetryRule(**values))
    return FailureHandler(entry.name, tuple(rules))


def scheduler(entry: schema.Scheduler) -> SlurmScheduler:
    """An entry as a stored scheduler, with its walltime in seconds."""
    values = msgspec.structs.asdict(entry)
    with at("walltime"):
        values["walltime_seconds"] = parse_walltime(values.pop("walltime"))
    return SlurmScheduler(**values)
