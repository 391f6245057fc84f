"""Defines a checked graph of jobs, as specs produce it and the store takes it.

Within a workflow, jobs, files and user data are known by *index*, their position from 0. The ids
that users see are unique in the namespace, and are given out by the store.
"""

from dataclasses import dataclass, field
from itertools import repeat
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from torc.model.calls import Call, Function
from torc.model.labels import Labels
from torc.model.resources import (
    DEFAULT_REQUIREMENT,
    MIB,
    Limits,
    Requirement,
    ResourceTag,
    Shape,
    split_gpus,
)
from torc.model.tokens import Token
from torc.model.value import Value
from torc.model.workflow import (
    Action,
    FailureHandler,
    File,
    SlurmScheduler,
    SpecFile,
    Stdio,
    UserData,
    WorkflowSettings,
)

MAX_JOBS = 10_000_000
MAX_PRIORITY = 2**31 - 1
MOST_UNSHARED_INPUTS = 64
"""Jobs with the same longer list of inputs hold one tuple, which is stored and looked at once."""

Environment = tuple[tuple[str, str], ...]


class JobProfile(Value, frozen=True):
    """The settings that many jobs tend to share. Each distinct profile is stored once."""

    labels: Labels = ()
    requirement: Requirement = DEFAULT_REQUIREMENT
    limits: Limits = ()
    """Laid over the requirement's."""
    scheduler: str | None = None
    tag: ResourceTag | None = None
    placement: str | None = None
    """Set when a tag is resolved: only runners with the same placement take the job."""
    cancel_on_blocking_job_failure: bool = True
    on_runner_lost: Literal["requeue", "hold"] = "requeue"
    failure_handler: str | None = None
    timeout_seconds: float | None = None
    stdio: Stdio | None = None
    shell: str | None = None
    """A task file's choice of shell; None is the platform's."""
    env: Environment = ()
    """Laid over the workflow's."""
    workdir: str | None = None
    invocation_script: str | None = None
    supports_termination: bool = False
    strict: bool | None = None
    """Whether the command runs under `set -euo pipefail`. None follows the workflow."""
    scratch: bool | None = None
    """Whether each attempt gets a private temporary folder. None follows the workflow."""
    parameter_names: tuple[str, ...] = ()
    """The names that go with each job's `parameter_values`."""
    function: Function | None = None
    """Set if the job is a call of a Python function, which a worker makes."""
    fail_if: tuple[str, ...] = ()
    """Patterns, of which none may match a line of the output."""
    pass_if: tuple[str, ...] = ()
    """Patterns, of which each must match a line of the output."""

    @property
    def has_patterns(self) -> bool:
        """Whether its output has a say in its outcome."""
        return bool(self.fail_if or self.pass_if)

    @property
    def time_limit_seconds(self) -> float | None:
        """When it is killed: at its own timeout, or at the walltime of its placement."""
        if self.placement is None:
            return self.timeout_seconds
        walltime = self.requirement.runtime_seconds
        return min(self.timeout_seconds or walltime, walltime)

    def unplaced(self) -> "JobProfile":
        """Return the profile as it was written, before its tag was resolved."""
        if self.placement is None:
            return self
        return replace(self, placement=None, requirement=DEFAULT_REQUIREMENT)

    @property
    def shape(self) -> Shape:
        needs = self.requirement
        devices, share = split_gpus(needs.num_gpus)
        return Shape(
            num_cpus=needs.num_cpus,
            memory_mib=-(-needs.memory_bytes // MIB),
            num_gpus=devices,
            gpu_share=share,
            num_nodes=needs.num_nodes,
            runtime_seconds=0 if needs == DEFAULT_REQUIREMENT else needs.runtime_seconds,
            scheduler=self.scheduler or "",
            placement=self.placement or "",
            limits=tuple(sorted(dict(needs.limits + self.limits).items())),
        )


class JobDetails(Value, frozen=True):
    """What one job has of its own. `env`, `workdir` and `invocation_script` beat the profile's."""

    env: Environment = ()
    workdir: str | None = None
    creates_workdir: bool = False
    """A task's run directory is made for it; a job's `workdir` must exist."""
    invocation_script: str | None = None
    input_files: tuple[int, ...] = ()
    output_files: tuple[int, ...] = ()
    input_user_data: tuple[int, ...] = ()
    output_user_data: tuple[int, ...] = ()
    lineage: str | None = None
    """Set on spawned jobs."""
    generation: int = 0
    """Which spawning call of its lineage made the job."""
    shared_inputs: str | None = None
    """Only in a stored row, where it stands for a long list of inputs that is stored once."""
    parameter_values: tuple[str, ...] = msgspec.field(default=(), name="values")
    """As they were spelled, in the order of the profile's `parameter_names`."""
    call: Call | None = None
    """The arguments for the profile's `function`."""
    command_tokens: tuple[Token, ...] = ()
    """The parts of the command that are filled anew when the job starts."""
    script_tokens: tuple[Token, ...] = ()
    follows_writers: bool = False
    """Whether it also names a writer of its inputs in `depends_on`, and so runs when that does."""

    @property
    def has_records(self) -> bool:
        """Whether it declares any files or user data."""
        return bool(
            self.input_files or self.output_files or self.input_user_data or self.output_user_data
        )


DEFAULT_PROFILE = JobProfile()
NO_DETAILS = JobDetails()


def parameters_of(profile: JobProfile, details: JobDetails) -> dict[str, str]:
    """Return a job's parameters, with each value as it was spelled."""
    return dict(zip(profile.parameter_names, details.parameter_values, strict=False))


class Sweep(Value, frozen=True):
    """Consecutive jobs that one parameterized entry expanded to."""

    name: str
    first: int
    count: int


class SweptEnv(NamedTuple):
    """The variables and parameters of a sweep's jobs. As columns, they take little memory."""

    first: int
    size: int
    values: dict[str, list[str]]
    parameters: list[list[str]]


@dataclass
class JobColumns:
    """Jobs as parallel lists, which is what keeps a million of them small and quick."""

    names: list[str] = field(default_factory=list)
    commands: list[str] = field(default_factory=list)
    profiles: list[JobProfile] = field(default_factory=list)
    priorities: list[int] = field(default_factory=list)
    details: list[JobDetails] = field(default_factory=list)
    dependencies: list[tuple[int, ...]] = field(default_factory=list)
    """Sorted indexes, implied ones included. Jobs with a large set in common must share one tuple
    object, so that N jobs after M cost N + M. The same goes for equal profiles."""
    swept_env: list[SweptEnv] = field(default_factory=list)
    """Stands for the `env` and `parameter_values` of its jobs' details."""

    def __len__(self) -> int:
        return len(self.names)

    def details_of(self, start: int, stop: int) -> list[JobDetails]:
        """The details of consecutive jobs, with what `swept_env` holds for them."""
        details = self.details[start:stop]
        for first, size, values, parameters in self.swept_env:
            low, high = max(start, first), min(stop, first + size)
            if low < high:
                part = slice(low - first, high - first)
                pairs = (zip(repeat(name), column[part]) for name, column in values.items())
                for at, env in enumerate(zip(*pairs, strict=True), low - start):
                    details[at] = replace(details[at], env=env)
                rows = zip(*(column[part] for column in parameters), strict=True)
                own = slice(low - start, high - start)
                details[own] = [
                    replace(each, parameter_values=row)
                    for each, row in zip(details[own], rows, strict=True)
                ]
        return details

    def add(
        self,
        name: str,
        command: str,
        profile: JobProfile = DEFAULT_PROFILE,
        *,
        priority: int = 0,
        details: JobDetails = NO_DETAILS,
        dependencies: tuple[int, ...] = (),
    ) -> int:
        """Add one job and return its index in these columns."""
        self.names.append(name)
        self.commands.append(command)
        self.profiles.append(profile)
        self.priorities.append(priority)
        self.details.append(details)
        self.dependencies.append(dependencies)
        return len(self.names) - 1


@dataclass
class JobGraph:
    """A whole workflow that has passed the checks, and is ready to be stored."""

    settings: WorkflowSettings
    jobs: JobColumns = field(default_factory=JobColumns)
    sweeps: list[Sweep] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    user_data: list[UserData] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    failure_handlers: list[FailureHandler] = field(default_factory=list)
    schedulers: list[SlurmScheduler] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    spec_file: SpecFile | None = field(default=None, compare=False)
