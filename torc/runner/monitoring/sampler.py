"""Samples the memory and CPU of jobs that last, and finds those that outgrow their memory."""

import math
import time
from collections.abc import Callable
from contextlib import suppress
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
_WORTH_APPORTIONING = 64 * MIB


class Sampler:
    def __init__(
        self, held: dict[str, Attempt], root: str, found_excess: Callable[[], None]
    ) -> None:
        self._held = held
        self._root = root
        self._has_sampled = False
        self._found_excess = found_excess

    def step(self) -> float:
        now = time.monotonic()
        running = [a for a in list(self._held.values()) if a.pid and not (a.report or a.is_step)]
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
        if attempt.usage and attempt.workflow.settings.resource_monitor.jobs == "time_series":
            series.save(self._root, attempt.stem, attempt.usage.points)

    @cached_property
    def _scan(self) -> "ProcessScan":
        from torc.runner.processes.trees import ProcessScan

        return ProcessScan()

    def _sample(self, attempt: Attempt, tree: "list[psutil.Process]") -> None:
        memory, cpu_seconds = _measure(tree)
        if not memory:
            return
        usage = attempt.usage or Usage()
        flush = attempt.workflow.settings.resource_monitor.flush_interval_seconds
        flushes = usage.seconds // flush
        usage.add(time.monotonic() - attempt.started, memory, cpu_seconds)
        attempt.usage = usage
        if usage.seconds // flush > flushes:
            self.save(attempt)
        if _is_limited(attempt) and memory > attempt.claim.profile.requirement.memory_bytes:
            attempt.over_memory = True
            self._found_excess()


def _is_limited(attempt: Attempt) -> bool:
    """No process fits the default amount, so that is no limit, whatever else was declared."""
    declared = attempt.claim.profile.requirement.memory_bytes > DEFAULT_REQUIREMENT.memory_bytes
    return declared and attempt.workflow.settings.execution_config.limit_resources


def _due_at(attempt: Attempt) -> float:
    """Young jobs are sampled more often, so that one of a few seconds has a true peak."""
    monitor = attempt.workflow.settings.resource_monitor
    interval = monitor.sample_interval_seconds
    if _is_limited(attempt):
        interval = min(interval, _ENFORCING_SECONDS)
    elif monitor.jobs is None:
        return math.inf
    sampled_at = attempt.usage.seconds if attempt.usage else 0
    return attempt.started + sampled_at + max(min(interval, sampled_at / 2), 0.8 * _TICK_SECONDS)


def _measure(tree: "list[psutil.Process]") -> tuple[int, float]:
    """Bytes in memory, and CPU seconds so far."""
    import psutil

    resident: dict[psutil.Process, int] = {}
    cpu_seconds = 0.0
    for process in tree:
        with suppress(psutil.Error, OSError):
            resident[process] = process.memory_info().rss
            cpu_seconds += sum(process.cpu_times()[:4])
    if len(resident) > 1 and psutil.LINUX:
        # Forked workers share pages, which their resident sizes would count many times.
        for process, size in resident.items():
            if size * len(resident) > _WORTH_APPORTIONING:
                with suppress(psutil.Error, OSError):
                    resident[process] = process.memory_full_info().pss
    return sum(resident.values()), cpu_seconds
