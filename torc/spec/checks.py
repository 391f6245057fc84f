"""Checks whether jobs fit their schedulers. These are the checks that `--skip-checks` skips."""

from collections.abc import Iterable, Iterator

from torc.model.errors import InvalidInput
from torc.model.graph import JobGraph, JobProfile
from torc.model.resources import DEFAULT_REQUIREMENT, Requirement
from torc.model.units import format_duration, format_memory, gpus_in_gres, parse_memory
from torc.model.workflow import SlurmScheduler


def misfits(graph: JobGraph, profiles: Iterable[JobProfile]) -> Iterator[tuple[JobProfile, str]]:
    """The profiles whose jobs could never start in an allocation, each with the reason."""
    if not graph.schedulers:
        return
    scheduled = {action.scheduler for action in graph.actions}
    for profile in profiles:
        needs = profile.requirement
        if profile.labels or needs == DEFAULT_REQUIREMENT:
            continue
        reasons = []
        for scheduler in graph.schedulers:
            if profile.scheduler in (None, scheduler.name):
                is_bound = profile.scheduler is not None and scheduler.name in scheduled
                reasons.append(_shortfall(needs, scheduler, is_bound))
        if all(reasons):
            yield profile, f"its requirement {needs.name!r} needs " + ", and ".join(reasons)


def _shortfall(needs: Requirement, scheduler: SlurmScheduler, is_bound: bool) -> str:
    def short(needed: object, key: str, offered: object) -> str:
        return f"{needed} but scheduler {scheduler.name!r} has {key} {offered}"

    if (
        is_bound
        and 1 not in (needs.num_nodes, scheduler.nodes)
        and needs.num_nodes != scheduler.nodes
    ):
        return short(f"{needs.num_nodes} nodes", "nodes", scheduler.nodes)
    if needs.runtime_seconds > scheduler.walltime_seconds:
        runtime = f"a runtime of {format_duration(needs.runtime_seconds)}"
        return short(runtime, "walltime", format_duration(scheduler.walltime_seconds))
    if scheduler.mem and _exceeds(needs.memory_bytes, scheduler.mem):
        return short(f"{format_memory(needs.memory_bytes)} of memory", "mem", scheduler.mem)
    if scheduler.gres and needs.num_gpus > gpus_in_gres(scheduler.gres):
        return short(f"{needs.num_gpus} GPUs", "gres", scheduler.gres)
    return ""


def _exceeds(memory_bytes: int, mem: str) -> bool:
    try:
        return memory_bytes > parse_memory(mem, "MB")
    except InvalidInput:
        # To Slurm, 0 is all of a node's memory. Anything else is for sbatch to judge.
        return False
