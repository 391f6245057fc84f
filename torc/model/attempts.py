"""Defines what a runner and the broker say to each other: offers, claims and reports."""

from enum import StrEnum
from typing import NamedTuple

from torc.model.calls import Pickled
from torc.model.digests import Digests
from torc.model.graph import JobDetails, JobProfile
from torc.model.labels import Labels
from torc.model.resources import Capacity
from torc.model.value import Value


class Offer(Value, frozen=True):
    """What a runner registers. Claims are checked against the broker's copy."""

    capacity: Capacity
    labels: Labels = ()
    workflow_id: int | None = None
    """None for a daemon, which serves every workflow."""
    lease_seconds: float | None = 300
    """None inside an allocation, where only the scheduler or the watchdog can prove an end."""
    scheduler: str = ""
    strict_scheduler: bool = False
    declared_only: bool = False
    """Whether it leaves jobs without a requirement to allocations that were sized for them."""
    placement: str = ""
    allocation: str | None = None
    """The scheduler's id of the allocation that this runner lives in."""
    kind: str = "local"
    """local, ssh, or the name of a scheduler."""
    hostname: str = ""
    pid: int = 0
    output_dir: str = ""


class Claim(Value, frozen=True, gc=False):
    """One attempt at one job, owned by a runner."""

    token: str
    workflow_id: int
    index: int
    run_id: int
    attempt_id: int
    retries_used: int
    job_id: int
    name: str
    command: str
    profile: JobProfile
    details: JobDetails
    origin: str = ""
    """Tells its workflow from another that a broker which forgot it gave the same id."""
    gpu_group: int = 0
    """If it is not 0, the job shares one GPU with the runner's other jobs of this number."""
    queue: str = ""
    """The name of the ready queue that it came from."""
    is_ahead: bool = False
    """Whether it was claimed beyond the runner's room, and so must wait for a job to end."""
    is_awaited: bool = False
    """Whether a blocked job or a client is likely to wait for it. Set only if it `is_ahead`."""
    versions: str = ""
    """Two words, which change when a file of its workflow is edited, and a user data record."""
    added_after: int = 0
    """The broker's last restart before the job was added, which tells it from a forgotten one."""


class AheadRequest(NamedTuple):
    """What a runner wants to claim beyond its room."""

    total: int
    """The most such claims that it wants to hold, with those that it has."""
    queues: list[tuple[int, str]]
    """The workflows and queues whose jobs it has found short. They need equal CPUs and memory."""


class Outcome(StrEnum):
    """How an attempt ended, which decides what becomes of its job."""

    COMPLETED = "completed"
    FAILED = "failed"
    TERMINATED = "terminated"
    PENDING_FAILED = "pending_failed"
    RETRY = "retry"
    """Failed, and spends one of the user's retries."""
    HANDED_BACK = "handed_back"
    """Stopped for the runner's sake. Ready again, at no cost."""
    OVERRAN = "overran"
    """Handed back after outrunning its declared runtime. The second time it is terminated."""
    LOST = "lost"
    """Its runner died, a disk filled up, or the broker forgot its changes. The job is ready again,
    until it has lost five attempts."""
    UNSTARTED = "unstarted"
    """Never launched. Ready again, with no result."""


class Measures(Value, frozen=True, array_like=True, gc=False):
    """What a runner observed of an attempt. None is unknown."""

    return_code: int
    exec_seconds: float = 0
    workdir: str | None = None
    """Left out if it is the workflow's submission directory."""
    peak_memory_bytes: int | None = None
    avg_memory_bytes: int | None = None
    peak_cpu_percent: float | None = None
    avg_cpu_percent: float | None = None
    cause: str | None = None
    """Why torc ended or failed it: memory, timeout, end_time, stopped, runner_lost,
    changes_forgotten, missing_output, launch, disk_full, cut_short, fail_if or pass_if. A job that
    completed has the cause leftovers if torc killed idle processes that it left running, or
    bad_metrics if its metrics file could not be used."""
    tail: str | None = None
    """The end of its output, if it did not succeed, and torc's note on the cause."""
    log_place: str | None = None
    """Where its output is, if that does not follow from its ids."""
    log_sizes: tuple[int, int] | None = None
    """The bytes in its logs of stdout and stderr, by which an empty log is told from a lost one."""
    parameters: dict[str, str] | None = None
    """Its job's parameters at the time, which an edit may since have changed."""
    metrics: str | None = None
    """The JSON object that it wrote to `TORC_METRICS_FILE`, as text."""
    digests: Digests | None = None
    """What it was made from, if its job declares files or user data."""
    value: Pickled | None = None
    """What its call returned or raised, if it was a call of a Python function."""


class Report(Value, frozen=True, gc=False):
    """The end of an attempt. If the broker had asked for the stop, it overrides the outcome."""

    claim: Claim
    outcome: Outcome
    measures: Measures
    retry_delay_seconds: float = 0
    changes: int = 0
    """That the job made to its workflow. If the broker knows of fewer, the attempt is lost."""
    started_at: float = 0
    ended_at: float = 0
    """Like `started_at`, on the runner's monotonic clock. 0 if it is not known."""


class ExchangeReply(NamedTuple):
    """The broker's answer to one exchange."""

    claims: list[Claim]
    stop: list[str]
    """Tokens of attempts to kill and then report: canceled, reset or deleted."""
    refused: list[str]
    """Tokens of reports that were stale."""
    draining: bool
    workflow_over: bool
    """The runner's own workflow is complete, canceled or deleted. Never true for a daemon."""
    maintenance_in: float | None
    """Seconds until `Store.maintain` has something to do."""
    hand_back: bool = False
    """Whether the claims made ahead must go back, for a higher priority or an idle runner."""
