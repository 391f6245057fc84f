"""Says why an allocation has its size and its walltime, for a dry run."""

from collections import Counter
from typing import NamedTuple

from torc.autoscale.planning.descriptions import describe
from torc.autoscale.planning.packing import Work
from torc.autoscale.planning.pool import Pool
from torc.autoscale.planning.sizing import RUNNER_MIB, SHORTEST_HORIZON, Sizer
from torc.model.units import format_duration
from torc.schedulers.request import Request
from torc.util.text import counted

_MOST_NAMED = 3


class Times(NamedTuple):
    """The seconds for which an allocation should last, by each rule. The longest decides."""

    horizon: float
    stretched: float = 0
    timeout: float = 0


def explain(
    sizer: Sizer, pool: Pool, request: Request, jobs: Counter[Work], times: Times
) -> list[str]:
    """Give the reasons for an allocation that torc has planned for these jobs."""
    kinds = [_name(work, count) for work, count in jobs.most_common(_MOST_NAMED)]
    if others := jobs.total() - sum(count for _, count in jobs.most_common(_MOST_NAMED)):
        kinds.append(f"{others:,} more")
    return [
        f"Jobs: {'; '.join(kinds)}",
        f"Size: {_size(pool, request, jobs)}",
        f"Time: {_time(sizer, pool, request, jobs, times)}",
    ]


def explain_written(request: Request) -> list[str]:
    """Give the reasons for an allocation that a spec's action asks for."""
    size = {
        "whole": "whole nodes, as the scheduler names no part of one",
        "exact": "the scheduler's memory or GPUs, and the CPUs that the jobs can use at once",
        "unstated": "as the scheduler's own options say",
    }[request.cpu_request]
    runners = ", with a runner on each node" * (request.worker_per_node and request.nodes > 1)
    return [f"Size: {size}{runners}", "Time: the scheduler's walltime"]


def _name(work: Work, count: int) -> str:
    if work.shape.runtime_seconds:
        return f"{counted(count, 'job')} of {describe(work.shape)}"
    guess = format_duration(work.seconds)
    return f"{counted(count, 'job')} without a requirement, taken as 1 CPU for {guess}"


def _size(pool: Pool, request: Request, jobs: Counter[Work]) -> str:
    if pool.of_workers:
        return "that of one job, as a worker runs one at a time"
    if not pool.shrinks:
        owner = "the scheduler" if request.scheduler else f"the partition {request.queue}"
        return f"what {owner} gives, which torc cannot make smaller"
    size = "the CPUs and memory that these jobs use at once"
    if request.memory_mib == pool.largest.memory_mib or request.reserved_mib is None:
        return f"{size}, and all the memory that one allocation may have"
    declared = sum(work.shape.memory_mib * count for work, count in jobs.items())
    if (request.memory_mib or 0) > declared:
        size += ", a CPU's share of the node's memory for each job that declares none"
    return f"{size}, and {RUNNER_MIB}m for the runner"


def _time(sizer: Sizer, pool: Pool, request: Request, jobs: Counter[Work], times: Times) -> str:
    if pool.fixed_walltime:
        return "the scheduler's walltime" if request.scheduler else "as --walltime says"
    if request.walltime_seconds < max(times) + sizer.overhead:
        return f"the most that {request.queue or 'the queue'} allows"
    longest = format_duration(max(work.seconds for work in jobs))
    if times.timeout == max(times):
        cause = f"the {format_duration(times.timeout)} timeout of a job that states no runtime"
    elif times.stretched > times.horizon:
        cause = f"{format_duration(times.stretched)}, to go on with waiting or blocked jobs"
    elif times.horizon == SHORTEST_HORIZON:
        cause = f"the least that torc plans, {format_duration(SHORTEST_HORIZON)}"
    else:
        cause = f"{sizer.slack:g} times the longest job's {longest}"
    return f"{cause}, and {format_duration(sizer.overhead)} to start and stop"
