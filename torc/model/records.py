"""Defines the stored workflows, jobs and runners as they are read. Times are the broker's."""

from typing import Any, Generic, Literal, NamedTuple, TypeVar

from torc.model.attempts import Measures, Offer
from torc.model.graph import JobDetails, JobProfile, parameters_of
from torc.model.labels import Labels
from torc.model.resources import Shape
from torc.model.states import FINISHED, UNSUCCESSFUL, JobStatus
from torc.model.value import Value
from torc.model.workflow import WorkflowSettings

T = TypeVar("T")

RESULTS_PER_JOB = 10_000


class Workflow(Value, frozen=True):
    """A stored workflow: its settings, its present run and its jobs counted by status."""

    id: int
    settings: WorkflowSettings
    run_id: int
    counts: dict[JobStatus, int]
    """Every status, with the zeros."""
    size: int
    """How many job indexes are in use. Deleted jobs keep theirs."""
    exec_seconds: float
    is_started: bool
    """False while it is held, and between a reset and the next start."""
    is_canceled: bool
    is_changing: bool
    """A start, reset or cancel is under way, and nothing is claimed meanwhile."""
    created_at: float
    first_claim_at: float | None
    """In this run."""
    finished_at: float | None
    read_at: float
    is_shared: bool = True
    """Whether unlabeled daemons may take its jobs."""
    origin: str = ""
    """A random word. It tells this workflow from one that a broker with other data gave its id."""
    dropped_calls: int = 0
    """Completed calls that were deleted when their results were dropped. `counts` includes them."""
    revision: int = 0
    """Goes up when its jobs or tables are changed, and when it is started, reset or canceled."""
    seconds_in_all_runs: float = 0
    """From each run's first job to its end. Runs of release 0.1.0 and imported ones are missing."""
    is_halted: bool = False
    """Whether this run has reached `max_failures`, and so starts only jobs that follow failures."""
    flaky_jobs: int = 0
    """How many of its completed jobs passed only on a retry."""

    @property
    def rerun_command(self) -> str:
        """The command that runs again what did not succeed."""
        return self.settings.driver or f"torc rerun {self.id}"

    @property
    def halt_cause(self) -> str:
        """What halted it, as a predicate for messages."""
        return f"reached max_failures ({self.settings.max_failures})"

    @property
    def total_jobs(self) -> int:
        return sum(self.counts.values())

    @property
    def unfinished_jobs(self) -> int:
        return sum(count for status, count in self.counts.items() if status not in FINISHED)

    @property
    def is_complete(self) -> bool:
        return not self.is_changing and (self.is_canceled or not self.unfinished_jobs)

    @property
    def has_succeeded(self) -> bool:
        unsuccessful = any(self.counts[status] for status in UNSUCCESSFUL)
        return self.is_complete and not (self.is_canceled or unsuccessful)

    @property
    def start_command(self) -> str:
        """What releases it while it is held. `init` would also reset the jobs that have ended."""
        verb = "init" if self.unfinished_jobs == self.total_jobs else "reinit"
        return f"torc workflows {verb} {self.id}"

    @property
    def elapsed_seconds(self) -> float | None:
        """The seconds since the first job of this run began."""
        if self.first_claim_at is None:
            return None
        return max(0, (self.finished_at or self.read_at) - self.first_claim_at)


class Queue(Value, frozen=True):
    """The unfinished jobs of one workflow that have the same labels and shape."""

    workflow_id: int
    labels: Labels
    shape: Shape
    unfinished: int
    ready: int
    top_priority: int | None
    ready_since: float | None
    """When it last had no ready job. None of its ready jobs has waited longer."""


class Job(Value, frozen=True, gc=False):
    """A stored job: its definition and its present state."""

    id: int
    workflow_id: int
    index: int
    name: str
    command: str
    status: JobStatus
    priority: int
    profile: JobProfile
    details: JobDetails
    attempt_id: int = 1
    retries_used: int = 0
    runner_id: int | None = None
    started_at: float | None = None
    """Like `runner_id`, set while it runs."""
    is_stopping: bool = False
    """Canceled or reset, and `running` until the end of its attempt is acknowledged or proved."""
    retry_at: float | None = None
    """Set while it is `blocked` by a retry's delay."""
    claimed_by: int | None = None
    """The runner that has claimed it ahead. It is `ready` until that runner says it has started."""

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters that it was made with, each value as it was spelled."""
        return parameters_of(self.profile, self.details)

    @property
    def is_flaky(self) -> bool:
        """Whether it has completed, but only on a retry. A lost runner spends no retry."""
        return self.retries_used > 0 and self.status is JobStatus.COMPLETED


class Result(Value, frozen=True, gc=False):
    """One ended attempt."""

    job_id: int
    workflow_id: int
    index: int
    number: int
    """Its place among the job's results, from 1."""
    run_id: int
    attempt_id: int
    status: JobStatus
    outcome: str
    """An `Outcome`, or `stopped` if the broker had asked for the end."""
    runner_id: int
    started_at: float
    finished_at: float
    measures: Measures
    requested: Shape | None = None
    """What the attempt had asked for. None in a result that was stored before this was kept."""
    is_flaky: bool = False
    """Whether it completed after an earlier attempt had failed and spent a retry."""

    @property
    def id(self) -> int:
        return self.job_id * RESULTS_PER_JOB + self.number


class AttemptId(NamedTuple):
    """The run and the number of an attempt, as in `TORC_RUN_ID` and `TORC_ATTEMPT_ID`."""

    run: int
    number: int


class InUse(Value, frozen=True):
    """What a runner's jobs take of its capacity."""

    num_cpus: int
    memory_mib: int
    num_gpus: int
    jobs: int


RunnerStatus = Literal["active", "left", "lost", "dead", "evicted"]
"""`lost` ran out of its lease and may come back. `dead` was proved so."""


class Runner(Value, frozen=True):
    """A runner as the broker knows it: what it offers, and what it is doing."""

    id: int
    offer: Offer
    status: RunnerStatus
    is_draining: bool
    is_overdue: bool
    """Its lease has run out, and the next maintenance pass will declare it lost."""
    in_use: InUse
    claimed: int
    """How many attempts it has been given."""
    started_at: float
    seen_at: float
    ended_at: float | None
    claims_until: float | None
    """When the jobs that it claims must have ended."""
    note: str
    """Why it is not claiming, in its own words."""
    summary: dict[str, Any]
    """Its host's usage, if it recorded any."""
    stopped_by: str | None = None
    """The user who drained or evicted it."""
    is_silent: bool = False
    """Whether it has missed two heartbeats, and has not ended."""

    @property
    def is_active(self) -> bool:
        return self.status == "active" and not self.is_overdue

    @property
    def activity(self) -> str:
        """Busy, idle, draining, benched or silent while it is active, and then its status."""
        if not self.is_active:
            return "lost" if self.is_overdue else self.status
        if self.is_silent:
            return "silent"
        if self.note or self.is_draining:
            return "benched" if self.note else "draining"
        return "busy" if self.in_use.jobs else "idle"


Exclusion = Literal["unshared", "folder", "setup", "files"]
"""Why a daemon gets no job of a workflow: the workflow is not shared with unlabeled daemons, the
daemon does not see its folder, is still running its setup, or cannot get its inputs."""


class Verdict(NamedTuple):
    """What the claim's rules say about one ready job on one runner."""

    runner_id: int
    obstacle: str
    """Never: labels, placement, scheduler, cpus, memory, gpus, nodes, time, draining.
    Not now: busy, limit, reserved (for a larger job), or an `Exclusion`.
    Empty if it can start."""
    has_reserved: bool
    """Whether the runner is keeping room for this job's queue."""
    jobs_ahead: int
    """Ready jobs of the workflow that this runner would look at first."""


class Row(NamedTuple, Generic[T]):
    """An entry of one of a workflow's tables."""

    id: int
    workflow_id: int
    position: int
    """Its index, as in `JobDetails.input_files`."""
    value: T


class Event(Value, frozen=True):
    """One thing that has happened in a workflow."""

    id: str
    """Pass it as `after` to go on from here."""
    workflow_id: int
    time: float
    kind: str
    """`job` for a change of state. Others are `workflow_…`, `runner_…` and added ones."""
    index: int | None = None
    status: JobStatus | None = None
    data: dict[str, Any] = {}
    user: str | None = None
    """Who made the change, if a user did and not a runner."""


class Pace(NamedTuple):
    """How fast a workflow's jobs end: `ended` did so after `since`, the last at `until`."""

    ended: int
    since: float
    until: float


class Limit(Value, frozen=True):
    """A counted resource that all workflows share, with the amount that is in use."""

    name: str
    total: int
    used: int
    set_by: str | None = None
    """The user who last set its total."""
    followed_at: float | None = None
    """If it follows a command, when that last gave a count."""
