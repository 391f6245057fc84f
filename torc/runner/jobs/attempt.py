"""Holds the state of one attempt at a job, while this runner has it."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from torc.model.attempts import Claim, Report
from torc.model.calls import Pickled
from torc.model.digests import Digests
from torc.model.workflow import Stdio
from torc.runner.broker.job_records import Declared
from torc.runner.broker.workflow_run import WorkflowRun
from torc.runner.logs.files import LogPaths
from torc.runner.logs.pipes import LogPipe
from torc.runner.monitoring.usage import Usage
from torc.runner.processes.interface import Exit

if TYPE_CHECKING:
    from torc.runner.processes.leftovers import Leftovers


class Stop(NamedTuple):
    """Why an attempt is being stopped, and when its grace ends."""

    cause: str
    """As in `Measures.cause`."""
    kill_at: float


@dataclass(slots=True, eq=False)
class Attempt:
    """What the runner knows of one attempt, from its claim until its report."""

    claim: Claim
    workflow: WorkflowRun
    stem: str
    """What the names of its log files start with."""
    stdio: Stdio
    logs: LogPaths
    workdir: str
    declared: Declared | None
    """Its files and user data, if it has any."""
    suspended_at_claim: float
    """How long the runner's jobs had been suspended, in all, when it was claimed."""
    table_offset: int
    started: float = 0
    suspended_before: float = 0
    """How long the runner's jobs had been suspended, in all, when it started."""
    gpus: list[str] = field(default_factory=list)
    nodes: tuple[str, ...] = ()
    """Where it has room reserved, if the allocation has several places for it."""
    cpus: list[int] = field(default_factory=list)
    """Those that it is pinned to."""
    is_step: bool = False
    """Whether srun runs it, so that its real processes are not ours to see."""
    scratch: str | None = None
    """Its private temporary folder, if it asked for one."""
    pipes: tuple[LogPipe, ...] = ()
    """What its output goes through, if it does not write straight to its logs."""
    metrics_file: str = ""
    """Where it may write its metrics."""
    call_inputs: tuple[Pickled, ...] = ()
    """The values of the futures that its call has among its arguments."""
    value: Pickled | None = None
    """What its call returned or raised."""
    cpu_seconds_before: float = 0
    """What its worker had used for earlier calls."""
    pid: int = 0
    """The id of its first process, until that and its leftovers have ended."""
    exit: Exit | None = None
    leftovers: "Leftovers | None" = None
    """The processes that outlived its command, if any did."""
    is_wait_announced: bool = False
    notes: list[str] = field(default_factory=list)
    """What its log and its result are to say of the processes that torc killed."""
    ended: float = math.inf
    seconds: float = 0
    """How long it ran, without the time that it was suspended."""
    stop: Stop | None = None
    signalled: bool = False
    usage: Usage | None = None
    over_memory: bool = False
    report: Report | None = None
    """Its report, which waits here while the recovery script runs."""
    start: object = None
    """How its files and user data were when its command started, as `Provenance` keeps it."""
    digests: Digests | None = None

    @property
    def inputs(self) -> list[str]:
        """The paths of the files that it reads, as declared, or of its call's large arguments."""
        if call := self.claim.details.call:
            return call.all_files(self.call_inputs)
        return [file.path for file in self.declared.inputs] if self.declared else []

    @property
    def outputs(self) -> list[str]:
        """The paths of the files that it must write, as declared, or of its call's large result."""
        if self.value and self.value.file:
            return [self.value.file]
        return [file.path for file in self.declared.outputs] if self.declared else []
