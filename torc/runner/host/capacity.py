"""Works out how much of this machine a runner may use."""

import os
from pathlib import Path
from typing import NamedTuple

from torc.model.resources import GIB, MIB, Capacity
from torc.runner.host import cgroups
from torc.runner.options import RunnerOptions
from torc.util.text import counted

ROOT = Path("/")


class Amount(NamedTuple):
    """A number of CPUs or MiB, and what sets it."""

    value: int
    source: str


def usable_cpus(allocated: int | None = None, root: Path = ROOT) -> Amount:
    """Return the least of the machine's, the allocation's and this process's CPUs."""
    affinity = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    return _smallest(
        machine=os.cpu_count() or 1,
        allocation=allocated,
        affinity=affinity,
        cgroup=cgroups.cpu_limit(root),
    )


def usable_memory_mib(allocated: int | None = None, root: Path = ROOT) -> Amount:
    """Return the least of the machine's, the allocation's and this process's memory."""
    limit = cgroups.memory_limit(root)
    return _smallest(
        machine=_installed_memory() // MIB, allocation=allocated, cgroup=limit and limit // MIB
    )


def offered_capacity(
    options: RunnerOptions, cpus: Amount, memory: Amount, num_gpus: int
) -> tuple[Capacity, str]:
    """Return the capacity that the options make of what was found, and a line about it."""
    if options.num_cpus is not None:
        cpus = Amount(options.num_cpus, "--num-cpus")
    if options.memory_gb is not None:
        memory = Amount(int(options.memory_gb * GIB) // MIB, "--memory-gb")
    slots = options.max_parallel_jobs
    checks_cpus = slots is None or options.num_cpus is not None or options.pin
    checks_memory = slots is None or options.memory_gb is not None
    capacity = Capacity(
        num_cpus=cpus.value if checks_cpus else None,
        memory_mib=memory.value if checks_memory else None,
        num_gpus=num_gpus,
        max_parallel_jobs=slots,
    )
    parts = {
        f"{counted(slots or 0, 'job')} at a time": slots is not None,
        f"{counted(cpus.value, 'CPU')} ({cpus.source})": checks_cpus,
        f"{memory.value * MIB / GIB:.1f} GiB ({memory.source})": checks_memory,
        counted(num_gpus, "GPU"): num_gpus > 0,
    }
    return capacity, ", ".join(part for part, applies in parts.items() if applies)


def _smallest(**limits: int | None) -> Amount:
    known = (Amount(value, source) for source, value in limits.items() if value)
    return min(known, key=lambda amount: amount.value)


def _installed_memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil

    return psutil.virtual_memory().total
