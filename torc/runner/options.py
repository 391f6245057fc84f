"""Holds what a caller gives a runner, and what it gets back."""

import math
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from msgspec.structs import asdict

from torc.model.attempts import Measures, Outcome, Report
from torc.model.context import DEFAULT_OUTPUT_DIR
from torc.model.errors import InvalidInput
from torc.model.failures import signal_name
from torc.model.labels import Labels
from torc.settings import Settings
from torc.util.text import printable

FAILURES = frozenset({Outcome.FAILED, Outcome.TERMINATED, Outcome.PENDING_FAILED})
FAILURES_KEPT = 20

_CAUSES = {
    "disk_full": "a disk was full",
    "memory": "out of memory",
    "timeout": "timed out",
    "end_time": "out of time",
}

Reason = Literal["workflow_over", "idle", "drained", "end_time", "stopped", "broker_lost"]

_COUNTS = {"max_parallel_jobs": (1, math.inf), "num_cpus": (1, math.inf), "num_gpus": (0, 4096)}
_AMOUNTS = {
    "memory_gb": (0.001, 2**20),
    "time_limit_seconds": (0.01, math.inf),
    "idle_timeout_seconds": (0, math.inf),
    "lease_seconds": (0.01, math.inf),
    "poll_seconds": (0.01, math.inf),
}


class InvalidOption(InvalidInput):
    """A runner's option is out of its range. `rule` says what it must be."""

    def __init__(self, name: str, rule: str) -> None:
        super().__init__(f"{name} {rule}")
        self.name, self.rule = name, rule


@dataclass(frozen=True, kw_only=True)
class RunnerOptions:
    """How a runner is to work: what it serves, what it has, and when it leaves."""

    workflow_id: int | None = None
    """None makes a daemon, which serves every workflow of the namespace."""
    labels: Labels = ()
    persistent: bool = False
    num_cpus: int | None = None
    memory_gb: float | None = None
    num_gpus: int | None = None
    max_parallel_jobs: int | None = None
    pin: bool = False
    """Whether each job is bound to CPUs of its own."""
    output_dir: Path = Path(DEFAULT_OUTPUT_DIR)
    workdir: Path | None = None
    setup: tuple[str, ...] = ()
    """Shell commands that run once. Jobs inherit the environment that they leave."""
    time_limit_seconds: float | None = None
    end_time: datetime | None = None
    """Beats `time_limit_seconds`."""
    walltime_seconds: float | None = None
    """The whole length of the surrounding allocation."""
    idle_timeout_seconds: float | None = None
    """Beats the workflow's. 0 waits for ever."""
    poll_seconds: float = 5
    lease_seconds: float = 300
    pilot: bool = False
    """torc submitted the surrounding allocation, so the scheduler's word replaces the lease."""
    remote_folder: Path | None = None
    """It was started through SSH, and works here if it does not see the workflow's folder."""
    scheduler: str = ""
    strict_scheduler: bool = False
    declared_only: bool = False
    placement: str = ""
    settings: Settings | None = None
    """Without them, the runner leaves `schedule_nodes` actions to others."""
    given: frozenset[str] = frozenset()
    """The names of the options that the user chose. They beat what the workflow remembers."""

    @classmethod
    def from_settings(cls, settings: Settings, **given: Any) -> Self:
        """Lay the `given` values that are not None over the configured defaults, and check them."""
        defaults = asdict(settings.run)
        defaults |= {"output_dir": settings.output_dir, "setup": settings.runner.setup}
        chosen = {name: value for name, value in given.items() if value is not None}
        for name in chosen.keys() & (_COUNTS | _AMOUNTS):
            _check_range(name, chosen[name])
        return cls(settings=settings, given=frozenset(chosen), **defaults | chosen)


def _check_range(name: str, value: Any) -> None:
    least, most = (_COUNTS | _AMOUNTS)[name]
    kind, noun = (Integral, "a whole number") if name in _COUNTS else (Real, "a number")
    if not (isinstance(value, kind) and least <= float(value) <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
        raise InvalidOption(name, f"must be {noun} {limits}, not {value!r}")


class Failure(NamedTuple):
    """An attempt that did not succeed, or that left processes which had to be killed."""

    job_id: int
    name: str
    command: str
    outcome: str
    measures: Measures
    runner: str | None = None
    """If it was not this one."""

    @classmethod
    def of(cls, report: Report) -> "Failure":
        """Describe the attempt of a report."""
        claim = report.claim
        return cls(claim.job_id, claim.name, claim.command, report.outcome, report.measures)

    def __str__(self) -> str:
        code = self.measures.return_code
        cause = _CAUSES.get(self.measures.cause or "") or signal_name(code)
        text = f"Job {self.job_id} ({printable(self.name)}) {self.outcome}, code {code}"
        return text + f" ({cause})" * bool(cause) + f", on {self.runner}" * bool(self.runner)


@dataclass
class RunSummary:
    """What one runner has done. Other threads may read it while the runner works."""

    workflow_id: int | None = None
    workdir: Path | None = None
    """If it was given one."""
    runner_id: int = 0
    reason: Reason | None = None
    """Why it left."""
    seconds: float = 0
    running: int = 0
    attempts: int = 0
    """Those that have ended."""
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    failures: list[Failure] = field(default_factory=list)
    """The first few."""
    with_leftovers: list[Failure] = field(default_factory=list)
    """The first few jobs that completed, but left processes which had to be killed."""
    leftover_count: int = 0
    """How many such jobs there were."""
    signal: int | None = None
    fault: str | None = None
    """What was wrong with the runner itself when it left."""
    is_delivered: bool = False
    """Whether the broker has all its results."""

    def count(self, report: Report) -> None:
        """Add an attempt that the broker has accepted. A job that was handed back is none."""
        if report.outcome is Outcome.UNSTARTED:
            return
        self.attempts += 1
        self.outcomes[report.outcome] += 1
        if report.outcome in FAILURES and len(self.failures) < FAILURES_KEPT:
            self.failures.append(Failure.of(report))
        elif report.measures.cause == "leftovers":
            self.leftover_count += 1
            if self.leftover_count <= FAILURES_KEPT:
                self.with_leftovers.append(Failure.of(report))
