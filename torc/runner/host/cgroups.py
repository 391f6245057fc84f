"""Reads the CPU and memory limits that Linux control groups put on this process."""

import math
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def cpu_limit(root: Path) -> int | None:
    """Return the tightest CPU quota, rounded up to whole CPUs."""
    quotas = [_words(group / "cpu.max") for group in _groups(root, "")]
    quotas += [
        _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        for group in _groups(root, "cpu")
    ]
    set_quotas = [quota for quota in quotas if len(quota) == 2 and quota[0].isdigit()]
    return min((math.ceil(int(time) / int(period)) for time, period in set_quotas), default=None)


def memory_limit(root: Path) -> int | None:
    """Return the tightest memory limit, in bytes."""
    files = [group / "memory.max" for group in _groups(root, "")]
    files += [group / "memory.limit_in_bytes" for group in _groups(root, "memory")]
    limits = (int(word) for file in files for word in _words(file) if word.isdigit())
    return min(limits, default=None)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """Our group and its ancestors, whose limits bind us too. Version 2 names no controller."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controller in controllers.split(","):
            group = PurePosixPath(path.lstrip("/"))
            for level in (group, *group.parents):
                yield root / "sys/fs/cgroup" / controller / level


def _words(file: Path) -> list[str]:
    return _text(file).split()


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
