"""Defines every key of a spec, with its type. The records are as written, before any expansion."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import Meta

from torc.model.workflow import Granularity, Trigger
from torc.parsing.conform import Record
from torc.spec.fields import LARGEST, Count, Name, Stdio, Texts
from torc.spec.job_spec import JobSpec

Amount = Annotated[int, Meta(ge=0, le=LARGEST)]
ExitCode = Annotated[int, Meta(ge=-(2**31), lt=2**32)]
Interval = Annotated[float, Meta(gt=0, le=LARGEST)]


class Parameterized(Record, frozen=True, kw_only=True):
    """The keys that make a sweep of an entry."""

    parameters: dict[str, Any] | None = None
    parameter_mode: Literal["product", "zip"] | None = None
    use_parameters: Texts | None = None
    parameters_file: Name | None = None
    use_parameters_file: bool = False


class ResourceTag(Record, frozen=True, kw_only=True):
    """The fields of `std.ResourceTag`, which the local runner ignores."""

    cores: Count | None = None
    memory: str | None = None
    queue: str | None = None
    walltime: str | None = None
    resource_class: str | None = None
    category: str = ""
    value: str = ""


class Job(JobSpec, frozen=True, kw_only=True):
    """A shell command, or with parameters a sweep of them."""

    # The other keys of Parameterized, since a struct cannot inherit fields from two bases.
    parameter_mode: Literal["product", "zip"] | None = None
    use_parameters: Texts | None = None
    parameters_file: Name | None = None
    use_parameters_file: bool = False


Expandable = Job | Parameterized


class File(Parameterized, frozen=True, kw_only=True):
    """A path that jobs read or write. Its readers wait for its writers."""

    name: Name
    path: Name
    st_mtime: float | None = None
    allow_unchanged: bool = False
    identifier: str | None = None


class UserData(Parameterized, frozen=True, kw_only=True):
    """A JSON value that jobs read or write. Its readers wait for its writers."""

    name: str = ""
    data: Any = None
    is_ephemeral: bool = False


class Requirement(Record, frozen=True, kw_only=True):
    """What a job needs on each of its nodes."""

    name: Name
    num_cpus: Count
    memory: str
    num_gpus: Annotated[float, Meta(ge=0, le=LARGEST)] = 0
    num_nodes: Count = 1
    runtime: str | None = None
    limits: dict[str, Count] | None = None


class Rule(Record, frozen=True, kw_only=True):
    """Which exit codes are retried, how often and how soon."""

    exit_codes: tuple[ExitCode, ...] = ()
    match_all_exit_codes: bool = False
    recovery_script: str | None = None
    max_retries: Amount = 3
    delay: str | float = 0
    backoff: Annotated[float, Meta(ge=1, le=1000)] = 2


class FailureHandler(Record, frozen=True, kw_only=True):
    """A named list of the rules by which failed jobs are retried."""

    name: Name
    rules: tuple[Rule, ...]


class Scheduler(Record, frozen=True, kw_only=True):
    """A kind of Slurm allocation."""

    account: str
    name: Name | None = None
    nodes: Count = 1
    walltime: str = "01:00:00"
    partition: str | None = None
    mem: str | None = None
    gres: str | None = None
    qos: str | None = None
    tmp: str | None = None
    ntasks_per_node: Count | None = None
    extra: str | None = None
    serialize_allocations: bool = False


class Action(Record, frozen=True, kw_only=True):
    """Commands to run, or allocations to request, when something happens."""

    trigger_type: Trigger
    action_type: Literal["run_commands", "schedule_nodes"]
    jobs: Texts = ()
    job_name_regexes: Texts = ()
    commands: Texts = ()
    scheduler: str | None = None
    scheduler_type: Literal["slurm"] | None = None
    num_allocations: Count = 1
    start_one_worker_per_node: bool = False
    max_parallel_jobs: Count | None = None
    persistent: bool = False


class ExecutionConfig(Record, frozen=True, kw_only=True):
    """How runners start and stop jobs."""

    mode: Literal["direct", "slurm", "auto"] = "direct"
    limit_resources: bool | None = None
    termination_signal: str | None = None
    sigterm_lead_seconds: Amount | None = None
    sigkill_headroom_seconds: Amount | None = None
    oom_exit_code: ExitCode | None = None
    timeout_exit_code: ExitCode | None = None
    srun_termination_signal: str | None = None
    enable_cpu_bind: bool | None = None
    srun_mpi: str | None = None
    staggered_start: bool | None = None
    stdio: Stdio | None = None


class JobMonitor(Record, frozen=True, kw_only=True):
    """Whether, and in how much detail, the use of each job is sampled."""

    enabled: bool = False
    granularity: Granularity = "summary"


class NodeMonitor(JobMonitor, frozen=True, kw_only=True):
    """Whether, and in how much detail, the use of each machine is sampled."""

    cpu: bool = True
    memory: bool = True


class ResourceMonitor(JobMonitor, frozen=True, kw_only=True):
    """What usage is recorded. `enabled` and `granularity` are older spellings of `jobs`."""

    sample_interval_seconds: Interval = 10
    flush_interval_seconds: Interval = 300
    generate_plots: bool = False
    live_monitoring: bool = False
    metrics: Texts = ()
    jobs: JobMonitor | None = None
    compute_node: NodeMonitor | None = None


class DynamicJobs(Record, frozen=True, kw_only=True):
    """The limits on jobs that other jobs spawn."""

    max_iterations: Count = 1000


class Spec(Record, frozen=True, kw_only=True):
    """A torc workflow."""

    name: Name
    jobs: tuple[Job, ...]
    user: str | None = None
    description: str | None = None
    project: str | None = None
    metadata: dict[str, Any] | None = None
    parameters: dict[str, Any] | None = None
    parameters_file: Name | None = None
    variables: dict[str, str] | None = None
    env: dict[str, str] | None = None
    files: tuple[File, ...] = ()
    user_data: tuple[UserData, ...] = ()
    resource_requirements: tuple[Requirement, ...] = ()
    failure_handlers: tuple[FailureHandler, ...] = ()
    slurm_schedulers: tuple[Scheduler, ...] = ()
    slurm_defaults: dict[str, Any] | None = None
    actions: tuple[Action, ...] = ()
    execution_config: ExecutionConfig | None = None
    resource_monitor: ResourceMonitor | None = None
    dynamic_jobs: DynamicJobs = DynamicJobs()
    use_pending_failed: bool = False
    max_failures: int | str | None = None
    setup: Name | tuple[Name, ...] = ()
    file_store: Name | None = None
    strict: bool = False
    scratch: bool = False
    compute_node_wait_for_new_jobs_seconds: Amount = 90
    compute_node_ignore_workflow_completion: bool = False
    compute_node_wait_for_healthy_database_minutes: Amount = 20
    compute_node_expiration_buffer_seconds: int | None = None
    enable_ro_crate: bool = False
    access_groups: Texts = ()

    refused: ClassVar[dict[str, str]] = {
        "slurm_config": "its settings are now under 'execution_config'",
        "use_srun": "write 'execution_config: {mode: slurm}' for true, and leave it out for false",
        "jobs_sort_method": "give jobs a 'priority'",
        "tasks": "a file has either 'jobs' or 'tasks'",
    }
