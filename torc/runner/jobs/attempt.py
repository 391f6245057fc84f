"""One attempt at a job, while this runner holds it."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from torc.model.attempts import Claim, Report
from torc.model.workflow import Stdio
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.logs.files import LogPaths
from torc.runner.monitoring.usage import Usage
from torc.runner.processes.interface import Exit


class Stop(NamedTuple):
    cause: str
    """As in `Measures.cause`."""
    kill_at: float


@dataclass(slots=True, eq=False)
class Attempt:
    claim: Claim
    workflow: WorkflowRun
    stem: str
    """Of its files' names."""
    stdio: Stdio
    logs: LogPaths
    workdir: str
    outputs: list[str]
    """Paths of the files that it must leave."""
    started: float
    suspended_before: float
    """How long the runner's jobs had been suspended, in all, when it started."""
    table_offset: int
    gpus: list[str] = field(default_factory=list)
    is_step: bool = False
    """Whether srun runs it, so that its real processes are not ours to see."""
    pid: int = 0
    exit: Exit | None = None
    ended: float = math.inf
    seconds: float = 0
    """How long it ran, without the time that it was suspended."""
    stop: Stop | None = None
    signalled: bool = False
    usage: Usage | None = None
    over_memory: bool = False
    report: Report | None = None
    """Decided, and held back while the recovery script runs."""
