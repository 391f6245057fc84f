"""Measures the memory and CPU that a tree of processes uses.

The pages of mapped files do not count as use, since the kernel can drop them at any time.
"""

import re
from contextlib import suppress
from typing import NamedTuple

import psutil

from torc.model.resources import LAUNCHERS, MIB

_WORTH_APPORTIONING = 64 * MIB
_AMOUNT = re.compile(rb"^(\w+):\s+(\d+) kB", re.MULTILINE)


class TreeUsage(NamedTuple):
    """One sample of a tree of processes."""

    memory_bytes: int
    mapped_file_bytes: int
    """The most that any one of the processes has in memory from files."""
    cpu_seconds: float
    works_elsewhere: bool
    """Whether one of the processes has others do its work, as `srun` does."""


def measure(tree: list[psutil.Process]) -> TreeUsage:
    """Take one sample."""
    memory = mapped = 0
    cpu_seconds, works_elsewhere = 0.0, False
    for process in tree:
        with suppress(psutil.Error, OSError):
            if psutil.LINUX:
                used, from_files = _linux_memory(process.pid, len(tree))
            else:  # Windows tells the private part.
                info = process.memory_info()
                used, from_files = min(info.rss, getattr(info, "private", info.rss)), 0
            memory, mapped = memory + used, max(mapped, from_files)
            cpu_seconds += sum(process.cpu_times()[:4])
            works_elsewhere |= process.name() in LAUNCHERS
    return TreeUsage(memory, mapped, cpu_seconds, works_elsewhere)


def _linux_memory(pid: int, tree_size: int) -> tuple[int, int]:
    """The bytes that a process uses, and those that it has in memory from files."""
    status = _amounts(pid, "status")
    from_files = status.get(b"RssFile", 0)
    used = status.get(b"VmRSS", 0) - from_files
    if tree_size > 1 and used * tree_size > _WORTH_APPORTIONING:
        # Forked workers share pages, which their resident sizes would count many times.
        with suppress(OSError, KeyError):
            shares = _amounts(pid, "smaps_rollup")
            used = min(used, shares[b"Pss"] - shares.get(b"Pss_File", 0))
    return used, from_files


def _amounts(pid: int, name: str) -> dict[bytes, int]:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return {key: int(kib) * 1024 for key, kib in _AMOUNT.findall(file.read())}
