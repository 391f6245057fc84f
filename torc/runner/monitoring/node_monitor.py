"""Samples the memory and CPU of the whole machine, for `resource_monitor.compute_node`."""

import time
from contextlib import suppress

import psutil

from torc.model.errors import BrokerError
from torc.model.workflow import ResourceMonitor
from torc.runner.monitoring import series
from torc.runner.monitoring.usage import Usage
from torc.store import Session

_FIRST_SAMPLE_SECONDS = 0.2


class NodeMonitor:
    """Samples this machine from a background thread."""

    def __init__(self, monitor: ResourceMonitor, root: str, stem: str) -> None:
        self.usage = Usage()
        self._monitor = monitor
        self._root = root
        self._stem = stem
        series.make_way(root, stem)
        self._started = self._saved = time.monotonic()
        self._busy_before = _busy_seconds()

    def step(self) -> float:
        """Take a sample, and return the seconds until the next."""
        monitor, now = self._monitor, time.monotonic()
        if now - self._started < _FIRST_SAMPLE_SECONDS:
            return _FIRST_SAMPLE_SECONDS
        memory = psutil.virtual_memory()
        self.usage.add(
            now - self._started,
            memory.total - memory.available if monitor.compute_node_memory else 0,
            _busy_seconds() - self._busy_before if monitor.compute_node_cpu else 0,
        )
        if now - self._saved >= monitor.flush_interval_seconds:
            self._save()
        return monitor.sample_interval_seconds

    def finish(self, session: Session) -> None:
        """Save the series, and put its summary in the runner's record."""
        self._save()
        with suppress(BrokerError):
            session.describe(summary=self._summary())

    def _save(self) -> None:
        self._saved = time.monotonic()
        if self._monitor.compute_node == "time_series" and self.usage.points:
            series.save(self._root, self._stem, self.usage.points)

    def _summary(self) -> dict[str, float]:
        usage = self.usage
        figures: dict[str, float] = {"sample_count": usage.sample_count}
        if usage.sample_count and self._monitor.compute_node_memory:
            figures["peak_memory_bytes"] = usage.peak_memory_bytes
            figures["avg_memory_bytes"] = usage.avg_memory_bytes
        if usage.sample_count and self._monitor.compute_node_cpu:
            figures["peak_cpu_percent"] = usage.peak_cpu_percent
            figures["avg_cpu_percent"] = round(usage.cpu_seconds / usage.seconds * 100, 1)
        return figures


def _busy_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.system + getattr(times, "nice", 0))
