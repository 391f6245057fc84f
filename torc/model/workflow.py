"""Defines what a workflow declares besides its jobs."""

from typing import Any, Literal

from torc.model.context import Folder, RunFlags
from torc.model.value import Value

StdioMode = Literal["separate", "combined", "no_stdout", "no_stderr", "none", "packed"]
Granularity = Literal["summary", "time_series"]
Trigger = Literal[
    "on_workflow_start",
    "on_workflow_complete",
    "on_worker_start",
    "on_worker_complete",
    "on_jobs_ready",
    "on_jobs_complete",
]

DEFAULT_LEAD_SECONDS = 30


class Stdio(Value, frozen=True):
    """Which of a job's output is kept, and in which files."""

    mode: StdioMode = "separate"
    delete_on_success: bool = False


class ExecutionConfig(Value, frozen=True):
    """How runners start and stop a workflow's jobs."""

    mode: Literal["direct", "slurm", "auto"] = "direct"
    limit_resources: bool = True
    termination_signal: str = "SIGTERM"
    sigterm_lead_seconds: int | None = None
    """None is DEFAULT_LEAD_SECONDS at an end time, and a brief grace for any other stop."""
    sigkill_headroom_seconds: int = 60
    oom_exit_code: int = 137
    timeout_exit_code: int = 152
    srun_termination_signal: str | None = None
    enable_cpu_bind: bool = False
    srun_mpi: str | None = None
    staggered_start: bool = True
    stdio: Stdio = Stdio()

    @property
    def margin_seconds(self) -> int:
        """How long before a runner's end its jobs are signalled."""
        lead = self.sigterm_lead_seconds
        return self.sigkill_headroom_seconds + (DEFAULT_LEAD_SECONDS if lead is None else lead)


class ResourceMonitor(Value, frozen=True):
    """What usage is recorded, and how often."""

    sample_interval_seconds: float = 5
    flush_interval_seconds: float = 300
    generate_plots: bool = False
    jobs: Granularity | None = "summary"
    """None turns the recording off."""
    compute_node: Granularity | None = None
    compute_node_cpu: bool = True
    compute_node_memory: bool = True


class SpecFile(Value, frozen=True):
    """The file from which a workflow was made, or last edited."""

    path: str
    """Absolute, and without links."""
    digests: dict[str, str] = {}
    """By path, those of this file and of the others that it reads, such as a parameter table."""
    is_unmonitored: bool = False
    """Whether it was read with `--no-resource-monitoring`."""


class TaskRun(Value, frozen=True):
    """Which tasks of a task file a workflow runs, and where."""

    tasks: tuple[str, ...] = ()
    """Those that were named after the file."""
    directory: str = "rundir"
    """The folder of their run directories, in the folder where the workflow was created."""


class RandomSeeds(Value, frozen=True):
    """The parameters of a spec that have random values, and the key from which those follow."""

    key: str
    parameters: tuple[str, ...]


class WorkflowSettings(Value, frozen=True):
    """What holds for a workflow as a whole."""

    name: str
    user: str = ""
    description: str | None = None
    project: str | None = None
    metadata: dict[str, Any] | None = None
    submission_dir: str | None = None
    env: dict[str, str] = {}
    execution_config: ExecutionConfig = ExecutionConfig()
    resource_monitor: ResourceMonitor = ResourceMonitor()
    slurm_defaults: dict[str, str | int | float | bool] = {}
    max_iterations: int = 1000
    use_pending_failed: bool = False
    strict: bool = False
    scratch: bool = False
    compute_node_wait_for_new_jobs_seconds: int = 90
    compute_node_ignore_workflow_completion: bool = False
    compute_node_wait_for_healthy_database_minutes: int = 20
    is_archived: bool = False
    setup: tuple[str, ...] = ()
    """Shell commands that each runner runs once, and whose environment the jobs inherit."""
    folder: Folder | None = None
    run_flags: RunFlags = RunFlags()
    file_store: str | None = None
    """The fsspec URL through which its files travel, in place of the broker."""
    spec_file: SpecFile | None = None
    task_run: TaskRun | None = None
    random_seeds: RandomSeeds | None = None
    max_failures: int | str | None = None
    """After this many failed jobs, or a share such as `5%`, the broker starts no more."""
    driver: str | None = None
    """The command that holds its graph and adds its jobs, and that alone can run them again."""

    @property
    def folder_path(self) -> str | None:
        """The path of the workflow's folder, which is where it was created unless it has moved."""
        return self.folder.path if self.folder else self.submission_dir


class File(Value, frozen=True):
    """A file that jobs read or write. Jobs refer to it by its name."""

    name: str
    path: str
    st_mtime: float | None = None
    allow_unchanged: bool = False
    """Whether a job that has it as an output may leave it as it was, as `make` does."""


class UserData(Value, frozen=True):
    """A named JSON value that jobs read or write. An ephemeral one is cleared between runs."""

    name: str
    data: Any = None
    is_ephemeral: bool = False


class RetryRule(Value, frozen=True):
    """Which exit codes are retried, how often and how soon."""

    exit_codes: tuple[int, ...] = ()
    match_all_exit_codes: bool = False
    recovery_script: str | None = None
    max_retries: int = 3
    delay_seconds: float = 0
    backoff: float = 2
    """Each retry waits this many times longer than the one before."""


class FailureHandler(Value, frozen=True):
    """A named list of rules for retries."""

    name: str
    rules: tuple[RetryRule, ...]


class SlurmScheduler(Value, frozen=True):
    """A kind of Slurm allocation that a workflow can ask for."""

    name: str
    account: str
    nodes: int = 1
    walltime_seconds: int = 3600
    partition: str | None = None
    mem: str | None = None
    gres: str | None = None
    qos: str | None = None
    tmp: str | None = None
    ntasks_per_node: int | None = None
    extra: str | None = None
    serialize_allocations: bool = False


class Action(Value, frozen=True):
    """Commands to run, or allocations to request, when a trigger fires."""

    trigger_type: Trigger
    action_type: Literal["run_commands", "schedule_nodes"]
    jobs: tuple[int, ...] = ()
    """Indexes of the jobs that a job trigger waits for."""
    commands: tuple[str, ...] = ()
    scheduler: str | None = None
    scheduler_type: str | None = None
    num_allocations: int = 1
    start_one_worker_per_node: bool = False
    max_parallel_jobs: int | None = None
    persistent: bool = False
