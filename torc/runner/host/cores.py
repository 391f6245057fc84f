"""Binds each job to CPUs of its own, within one NUMA node where it fits."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from torc.model.errors import InvalidInput
from torc.model.resources import Capacity

log = logging.getLogger(__name__)

_SYSTEM = Path("/sys/devices/system")


class CorePool:
    """The CPUs that a runner may use, and how many jobs each has."""

    def __init__(self, cpus: Collection[int], system: Path = _SYSTEM) -> None:
        self._jobs = dict.fromkeys(sorted(cpus), 0)
        self._node = _groups(system.glob("node/node*/cpulist"))
        self._core = _groups(system.glob("cpu/cpu*/topology/thread_siblings_list"))

    @classmethod
    def for_capacity(cls, capacity: Capacity) -> "CorePool":
        """Make the pool of this process's CPUs, and warn if the runner offers more than those."""
        if not hasattr(os, "sched_setaffinity"):
            raise InvalidInput("--pin works only on Linux")
        cpus = os.sched_getaffinity(0)
        if (offered := capacity.num_cpus or 0) > len(cpus):
            log.warning("Pinned jobs share CPUs: %d are on offer, and %d exist", offered, len(cpus))
        return cls(cpus)

    def take(self, count: int) -> list[int]:
        """Reserve CPUs for a job. If too few are free, it gets those with the fewest jobs."""
        free = [cpu for cpu, jobs in self._jobs.items() if not jobs]
        if len(free) < count:
            taken = sorted(self._jobs, key=self._jobs.__getitem__)[:count]
        else:
            taken = self._choose(free, count)
        for cpu in taken:
            self._jobs[cpu] += 1
        return sorted(taken)

    def give_back(self, cpus: Iterable[int]) -> None:
        """Free a job's CPUs."""
        for cpu in cpus:
            self._jobs[cpu] -= 1

    def _choose(self, free: list[int], count: int) -> list[int]:
        nodes, taken = sorted(_split(free, self._node), key=len), list[int]()
        while missing := count - len(taken):
            # The fullest node that fits keeps the others whole for larger jobs.
            node = next((node for node in nodes if len(node) >= missing), nodes[-1])
            nodes.remove(node)
            # Idle cores first, so that jobs share a core's threads only when they must.
            cores = sorted(_split(node, self._core), key=len, reverse=True)
            taken += [cpu for core in cores for cpu in core][:missing]
        return taken


@contextmanager
def pinned(cpus: Collection[int]) -> Iterator[None]:
    """Bind the processes that this thread starts meanwhile, from their first instruction."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _groups(files: Iterable[Path]) -> dict[int, str]:
    """Map each CPU to the text of the list, such as `0-3,8`, that names it."""
    groups: dict[int, str] = {}
    for file in files:
        with suppress(OSError):
            text = file.read_text()
            for first, last in re.findall(r"(\d+)(?:-(\d+))?", text):
                groups |= dict.fromkeys(range(int(first), int(last or first) + 1), text)
    return groups


def _split(cpus: Iterable[int], groups: dict[int, str]) -> list[list[int]]:
    parts = defaultdict(list)
    for cpu in cpus:
        parts[groups.get(cpu)].append(cpu)
    return list(parts.values())
