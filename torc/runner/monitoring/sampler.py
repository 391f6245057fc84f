"""Samples the memory and CPU of jobs that last, and finds those that outgrow their memory."""

import math
import time
from collections.abc import Callable
from functools import cached_property
from heapq import nsmallest
from typing import TYPE_CHECKING

from torc.model.resources import DEFAULT_REQUIREMENT, MIB
from torc.runner.jobs.attempt import Attempt
from torc.runner.monitoring import series
from torc.runner.monitoring.usage import Usage

if TYPE_CHECKING:
    import psutil

    from torc.runner.processes.trees import ProcessScan

_TICK_SECONDS = 0.25
_ENFORCING_SECONDS = 1.0
_SHARE_OF_A_CORE = 0.03
_JOBS_PER_PASS = 32
"""A long pass would compete with the dispatch loop for the interpreter."""
_LARGE_FILES_BYTES = 32 * MIB


class Sampler:
    """Samples the running attempts from a background thread."""

    def __init__(
        self, attempts: dict[str, Attempt], root: str, found_excess: Callable[[], None]
    ) -> None:
        self._attempts = attempts
        self._root = root
        self._has_sampled = False
        self._found_excess = found_excess

    def step(self) -> float:
        """Sample the attempts that are due, and return the seconds until the next pass."""
        now = time.monotonic()
        running = [
            a for a in list(self._attempts.values()) if a.pid and not (a.report or a.is_step)
        ]
        waiting = [attempt for attempt in running if _due_at(attempt) <= now]
        if not waiting:
            return _TICK_SECONDS if running else 2 * _TICK_SECONDS
        due = {each.claim.token: each for each in nsmallest(_JOBS_PER_PASS, waiting, key=_due_at)}
        scan = self._scan
        began = time.thread_time()
        leaders = {attempt.claim.token: attempt.pid for attempt in running}
        for token, tree in scan.take(leaders, only=due).items():
            self._sample(due[token], tree)
        # The first pass looks at every process of the machine, and says nothing of later ones.
        cost = time.thread_time() - began if self._has_sampled else 0
        self._has_sampled = True
        return max(_TICK_SECONDS, cost / _SHARE_OF_A_CORE)

    def save(self, attempt: Attempt) -> None:
        """Write an attempt's time series, if its workflow asks for one."""
        if attempt.usage and attempt.workflow.settings.resource_monitor.jobs == "time_series":
            series.make_way(self._root, attempt.stem)
            series.save(self._root, attempt.stem, attempt.usage.points)

    @cached_property
    def _scan(self) -> "ProcessScan":
        from torc.runner.processes.trees import ProcessScan

        return ProcessScan()

    def _sample(self, attempt: Attempt, tree: "list[psutil.Process]") -> None:
        from torc.runner.monitoring.tree_usage import measure

        memory, mapped_files, cpu_seconds, works_elsewhere = measure(tree)
        if not memory:
            return
        usage = attempt.usage or Usage()
        flush = attempt.workflow.settings.resource_monitor.flush_interval_seconds
        flushes = usage.seconds // flush
        usage.add(
            time.monotonic() - attempt.started, memory, cpu_seconds - attempt.cpu_seconds_before
        )
        usage.maps_large_files |= mapped_files > _LARGE_FILES_BYTES
        usage.works_elsewhere |= works_elsewhere
        attempt.usage = usage
        if usage.seconds // flush > flushes:
            self.save(attempt)
        if _is_limited(attempt) and memory > attempt.claim.profile.requirement.memory_bytes:
            attempt.over_memory = True
            self._found_excess()


def _is_limited(attempt: Attempt) -> bool:
    """Whether its memory is enforced. The default amount is no limit, since no process fits it."""
    declared = attempt.claim.profile.requirement.memory_bytes > DEFAULT_REQUIREMENT.memory_bytes
    return declared and attempt.workflow.settings.execution_config.limit_resources


def _due_at(attempt: Attempt) -> float:
    """When to sample it next. Young jobs come more often, so that short ones have a true peak."""
    monitor = attempt.workflow.settings.resource_monitor
    interval = monitor.sample_interval_seconds
    if _is_limited(attempt):
        interval = min(interval, _ENFORCING_SECONDS)
    elif monitor.jobs is None:
        return math.inf
    sampled_at = attempt.usage.seconds if attempt.usage else 0
    return attempt.started + sampled_at + max(min(interval, sampled_at / 2), 0.8 * _TICK_SECONDS)
