"""Sums up samples of the memory and CPU that a process tree, or a machine, uses."""

from typing import NamedTuple

MOST_POINTS = 240


class Point(NamedTuple):
    """One point of a time series."""

    seconds: float
    memory_bytes: int
    cpu_percent: float
    """100 is one core."""


class Usage:
    """Adds samples up to peaks, averages and a time series of bounded length."""

    def __init__(self) -> None:
        self.points: list[Point] = []
        self.sample_count = 0
        self.seconds = 0.0
        self.cpu_seconds = 0.0
        self.peak_memory_bytes = 0
        self.peak_cpu_percent = 0.0
        self.maps_large_files = False
        self.works_elsewhere = False
        self._byte_seconds = 0.0
        self._stride = 1

    @property
    def avg_memory_bytes(self) -> int:
        """The memory in use, averaged over the time that was sampled."""
        return round(self._byte_seconds / self.seconds) if self.seconds else 0

    def add(self, seconds: float, memory_bytes: int, cpu_seconds: float) -> None:
        """Add a sample. Both times count from the start."""
        span = seconds - self.seconds
        if span <= 0:
            return
        cpu_percent = round(max(cpu_seconds - self.cpu_seconds, 0) / span * 100, 1)
        self.peak_memory_bytes = max(self.peak_memory_bytes, memory_bytes)
        self.peak_cpu_percent = max(self.peak_cpu_percent, cpu_percent)
        self._byte_seconds += memory_bytes * span
        self.seconds, self.cpu_seconds = seconds, cpu_seconds
        self._plot(Point(round(seconds, 2), memory_bytes, cpu_percent))
        self.sample_count += 1

    def _plot(self, point: Point) -> None:
        """Add a point. A full series halves its resolution, keeping the peaks."""
        if self.sample_count % self._stride:
            self.points[-1] = _merged(self.points[-1], point)
            return
        if len(self.points) == MOST_POINTS:
            self.points = list(map(_merged, self.points[::2], self.points[1::2]))
            self._stride *= 2
        self.points.append(point)


def _merged(first: Point, second: Point) -> Point:
    return Point(
        second.seconds,
        max(first.memory_bytes, second.memory_bytes),
        max(first.cpu_percent, second.cpu_percent),
    )
