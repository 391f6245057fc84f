"""Runs contenders in turn, so that a noisy machine treats them alike, and judges the ratios."""

import atexit
import math
import os
import platform
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from statistics import median
from typing import Any, TypeVar

K = TypeVar("K")

Benchmark = Callable[["Bench"], None]
BENCHMARKS: dict[str, Benchmark] = {}
SLOTS = 2


def benchmark(function: Benchmark) -> Benchmark:
    BENCHMARKS[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def scratch_folder() -> Path:
    """Removed only at exit: deleting thousands of files would slow the next contender down."""
    folder = tempfile.mkdtemp(prefix="torc-bench-")
    atexit.register(shutil.rmtree, folder)
    return Path(folder)


def timed(action: Callable[..., object], *args: Any, **options: Any) -> float:
    began = time.perf_counter()
    action(*args, **options)
    return time.perf_counter() - began


class Bench:
    def __init__(self, rounds: int, shrink: int = 1) -> None:
        self._rounds = rounds
        self._shrink = shrink
        self.missed: list[str] = []

    def size(self, full: int) -> int:
        return max(full // self._shrink, 2)

    def sizes(self, full: int) -> tuple[int, int]:
        """A tenth of the size, and the size."""
        return self.size(full // 10), self.size(full)

    def medians(self, contenders: Mapping[K, Callable[[], Any]], repeat: int = 1) -> dict[K, Any]:
        """Each contender's median. One that returns a dict gets a dict of medians."""
        runs: dict[K, list[Any]] = {name: [] for name in contenders}
        for _ in range(self._rounds * repeat):
            for name, contender in contenders.items():
                runs[name].append(contender())
        return {name: _median(values) for name, values in runs.items()}

    def show(self, title: str, unit: str, values: Mapping[Any, float]) -> None:
        figures = (
            f"{f'{name:,}' if isinstance(name, int) else name} {_rounded(value)}"
            for name, value in values.items()
        )
        print(f"- {title}, {unit}: {'; '.join(figures)}", flush=True)

    def goal(
        self, what: str, value: float, *, at_least: float = -math.inf, at_most: float = math.inf
    ) -> None:
        bound = f"at least {at_least:g}" if at_least > -math.inf else f"at most {at_most:g}"
        is_met = at_least <= value <= at_most
        line = f"{what} = {_rounded(value)} (goal: {bound})"
        print(f"  - {line}{'' if is_met else ' **missed**'}", flush=True)
        if not is_met:
            self.missed.append(line)

    def growth(self, what: str, costs: Mapping[int, float]) -> None:
        """`costs` are per job, by size."""
        ratio = costs[max(costs)] / costs[min(costs)]
        self.goal(f"{what}, growth from a tenth of the size", ratio, at_most=1.5)


def _median(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {name: median(value[name] for value in values) for name in values[0]}
    return median(values)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def describe_machine() -> str:
    packages = []
    for name in ("redis", "hyperqueue", "distributed", "arq", "snakemake"):
        try:
            packages.append(f"{name} {version(name)}")
        except PackageNotFoundError:
            packages.append(f"{name} not installed")
    python = f"Python {platform.python_version()}"
    return f"{os.cpu_count()} CPUs, {platform.system()}, {python}; {', '.join(packages)}"
