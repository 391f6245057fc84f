"""Defines what a scheduler's back end does: submit, query, cancel, and detect an allocation."""

import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Generic, Literal, NamedTuple, TypeVar

import msgspec

from torc.model.errors import InvalidInput
from torc.model.workflow import SlurmScheduler, WorkflowSettings
from torc.schedulers.commands import Reply, call
from torc.schedulers.current import CurrentAllocation
from torc.schedulers.quoting import join
from torc.schedulers.request import Request, Site
from torc.settings.cluster import Partition, SchedulerSettings

Phase = Literal["pending", "active", "complete", "canceled", "failed", "unknown"]
Excess = Literal["", "size", "time", "unclear"]
"""What a job asks too much of. It is `unclear` while the scheduler has yet to name the limit."""
S = TypeVar("S", bound=SchedulerSettings)


class Submission(NamedTuple):
    """A command that asks for an allocation, and the script that it reads from stdin."""

    command: list[str]
    script: str
    log: str
    """Where its output goes. `{id}` in the file's name stands for the scheduler's id."""

    def as_shell(self) -> str:
        """Return the submission as text that a shell would run."""
        return f"{join(self.command)} <<'SCRIPT'\n{self.script}SCRIPT"


class Granted(NamedTuple):
    """What a scheduler has given a job, and charges it for."""

    cpus: int
    """On all its nodes together."""
    nodes: int
    since: float
    until: float | None
    """None while it runs."""


class AllocationStatus(NamedTuple):
    """What a scheduler says of one of its jobs."""

    id: str
    name: str
    phase: Phase
    reason: str = ""
    out_of_memory: bool = False
    """Whether the scheduler ended it, runner and all, for using too much memory."""
    excess: Excess = ""
    """Set on a pending job that can never start, because it asks for too much of this."""
    granted: Granted | None = None


class UserOptions(NamedTuple):
    """What the user's own submit options ask for, which torc must then leave to them."""

    has_cpus: bool = False
    has_memory: bool = False
    gpus: int = 0
    memory_per_cpu_mib: int | None = None
    cluster: str = ""
    """The other clusters that it may go to, with commas between them."""


class Backend(ABC, Generic[S]):
    """One scheduler, as a workflow's `Site` configures it. Ids are text of the scheduler's choice.

    A subclass implements `programs`, `prepare`, `submit`, `query`, `cancel` and `detect`.
    """

    settings_type: type[S]
    """Its section of the settings: `runner.NAME` if built in, else `runner.schedulers.NAME`."""
    fills_nodes: ClassVar[bool] = False
    """Whether allocations are packed with jobs, as opposed to each being the size of one job."""
    runs_spec_schedulers: ClassVar[bool] = False
    """Whether it serves a spec's `slurm_schedulers` and their actions."""
    predicates_key: ClassVar[str] = "constraints"
    """The key, in its settings and in a resource class, that lists what a host must satisfy."""
    misses_to_forget: ClassVar[int] = 1
    """How many listings in a row must lack a job before it counts as gone."""
    hidden_variables: ClassVar[re.Pattern[str] | None] = None
    """The variables that its commands must not inherit."""

    def __init__(self, site: Site, cluster: str = "") -> None:
        """`cluster` names another cluster than the local one to query, list and cancel on."""
        self.site = site
        self.cluster = cluster

    @cached_property
    def settings(self) -> S:
        """The back end's section of the site's settings."""
        runner, name = self.site.runner, self.site.kind
        if isinstance(built_in := getattr(runner, name, None), self.settings_type):
            return built_in
        try:
            written = runner.schedulers.get(name, {})
            return msgspec.convert(written, self.settings_type, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidInput(f"runner.schedulers.{name}: {error}") from None

    @property
    def predicates(self) -> tuple[str, ...]:
        """What every host must satisfy."""
        return tuple(getattr(self.settings, self.predicates_key, ()))

    @property
    def is_strict(self) -> bool:
        """Whether an allocation of a spec's scheduler refuses jobs that name another."""
        return False

    @property
    def is_installed(self) -> bool:
        """Whether this machine has the program that submits."""
        return shutil.which(next(iter(self.programs.values()))) is not None

    @property
    @abstractmethod
    def programs(self) -> dict[str, str]:
        """The programs that it needs, by the key of their setting. The first one submits."""

    @abstractmethod
    def prepare(
        self, workflow_id: int | str, workflow: WorkflowSettings, request: Request, name: str
    ) -> tuple[list[str], str]:
        """Return the `command` and the `log` of the Submission for a request."""

    @abstractmethod
    def submit(self, submission: Submission, environment: Mapping[str, str]) -> str:
        """Submit, and return the job's id, or `id;cluster` if it has gone to another cluster.

        NoAnswer means that it may have been queued anyway.
        """

    @abstractmethod
    def query(self, users: Collection[str]) -> list[AllocationStatus]:
        """List these users' jobs, recently ended ones too, in one call. Raise if that fails."""

    @abstractmethod
    def cancel(self, ids: Collection[str]) -> None:
        """Cancel jobs. One that has already ended is no error."""

    @classmethod
    @abstractmethod
    def detect(cls, environment: Mapping[str, str]) -> CurrentAllocation | None:
        """Return the allocation of this scheduler that an environment belongs to, if any."""

    def partitions(self) -> tuple[Partition, ...]:
        """Ask the scheduler what its nodes are like. Returns nothing if it cannot be asked."""
        return ()

    def user_options(
        self, workflow: WorkflowSettings, scheduler: SlurmScheduler | None
    ) -> UserOptions:
        """Read what the settings, the workflow and a spec's scheduler ask for themselves."""
        return UserOptions()

    def check(self, submission: Submission, environment: Mapping[str, str]) -> None:
        """Raise TooLarge or WalltimeRefused if the scheduler says that it could never run this."""
        return

    def warnings(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        """Name the user's own submit options that have no effect on a request."""
        return []

    def script_lines(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        """Return shell commands that the batch script runs before it starts the runner."""
        return []

    def runner_prefix(self, workflow: WorkflowSettings, request: Request) -> list[str]:
        """Return the words that the batch script puts before the runner's command."""
        return []

    def is_worker(self, request: Request) -> bool:
        """Say whether an allocation is the size of one job, and limited by the `pool` settings."""
        return bool(request.placement) or not self.fills_nodes

    def run(
        self, command: Sequence[str], environment: Mapping[str, str] = os.environ, stdin: str = ""
    ) -> Reply:
        """Run one of its programs. One that is given a script runs in the site's folder."""
        hidden = self.hidden_variables
        own = {k: v for k, v in environment.items() if not (hidden and hidden.fullmatch(k))}
        folder = self.site.workdir if stdin else None
        return call(command, own, self.site.runner.command_timeout, stdin=stdin, cwd=folder)


def phases(**states: str) -> dict[str, Phase]:
    """Map each of a scheduler's states to its phase, given the states of each phase."""
    table = {state: phase for phase, names in states.items() for state in names.split()}
    return msgspec.convert(table, dict[str, Phase])
