"""Defines the models of a workflow and its records, which refer to each other by id."""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import Annotated, Any

from pydantic import SerializationInfo, SerializerFunctionWrapHandler, WrapSerializer

from torc.compat.models.base import Model
from torc.model.states import JobStatus


def _over_http(convert: Callable[[Any], Any]) -> WrapSerializer:
    """Convert a value for the original's clients, which refuse a whole page for one odd field."""

    def serialize(value: Any, usual: SerializerFunctionWrapHandler, info: SerializationInfo) -> Any:
        return convert(value) if info.context == "http" else usual(value)

    return WrapSerializer(serialize)


_Seconds = Annotated[float | None, _over_http(lambda seconds: seconds and math.ceil(seconds))]
_ZERO_FOR_NONE = _over_http(lambda amount: amount or 0)


class ExecutionMode(StrEnum):
    DIRECT = "direct"
    SLURM = "slurm"
    AUTO = "auto"


class StdioMode(StrEnum):
    SEPARATE = "separate"
    COMBINED = "combined"
    NO_STDOUT = "no_stdout"
    NO_STDERR = "no_stderr"
    NONE = "none"
    PACKED = "packed"


class MonitorGranularity(StrEnum):
    SUMMARY = "summary"
    TIME_SERIES = "time_series"


class StdioConfig(Model):
    mode: Annotated[StdioMode | None, _over_http(lambda m: None if m == "packed" else m)] = None
    delete_on_success: bool | None = None


class ExecutionConfig(Model):
    mode: ExecutionMode | None = None
    limit_resources: bool | None = None
    termination_signal: str | None = None
    sigterm_lead_seconds: int | None = None
    sigkill_headroom_seconds: int | None = None
    oom_exit_code: int | None = None
    timeout_exit_code: int | None = None
    srun_termination_signal: str | None = None
    enable_cpu_bind: bool | None = None
    srun_mpi: str | None = None
    staggered_start: bool | None = None
    stdio: StdioConfig | None = None


class JobMonitorConfig(Model):
    enabled: bool | None = False
    granularity: MonitorGranularity | None = None


class ComputeNodeMonitorConfig(JobMonitorConfig):
    cpu: bool | None = True
    memory: bool | None = True


class ResourceMonitorConfig(JobMonitorConfig):
    sample_interval_seconds: _Seconds = 10
    flush_interval_seconds: _Seconds = 300
    generate_plots: bool | None = False
    jobs: JobMonitorConfig | None = None
    compute_node: ComputeNodeMonitorConfig | None = None


class DynamicJobsConfig(Model):
    max_iterations: int | None = None


class WorkflowModel(Model):
    id: int | None = None
    name: str
    user: str
    description: str | None = None
    project: str | None = None
    metadata: dict[str, Any] | None = None
    env: dict[str, str] | None = None
    submission_directory: str | None = None
    execution_config: ExecutionConfig | None = None
    resource_monitor_config: ResourceMonitorConfig | None = None
    slurm_defaults: dict[str, Any] | None = None
    dynamic_jobs: DynamicJobsConfig | None = None
    use_pending_failed: bool | None = None
    compute_node_wait_for_new_jobs_seconds: int | None = None
    compute_node_ignore_workflow_completion: bool | None = None
    compute_node_wait_for_healthy_database_minutes: int | None = None
    compute_node_expiration_buffer_seconds: int | None = None
    compute_node_min_time_for_new_jobs_seconds: int | None = None
    enable_ro_crate: bool | None = None
    access_groups: list[str] | None = None
    is_archived: bool | None = None
    is_canceled: bool | None = None
    run_id: int | None = None
    timestamp: str | None = None


class _InWorkflow(Model):
    id: int | None = None
    workflow_id: int


class JobModel(_InWorkflow):
    name: str
    command: str
    invocation_script: str | None = None
    env: dict[str, str] | None = None
    labels: list[str] | None = None
    priority: int | None = 0
    cancel_on_blocking_job_failure: bool | None = None
    supports_termination: bool | None = None
    depends_on_job_ids: list[int] | None = None
    input_file_ids: list[int] | None = None
    output_file_ids: list[int] | None = None
    input_user_data_ids: list[int] | None = None
    output_user_data_ids: list[int] | None = None
    resource_requirements_id: int | None = None
    failure_handler_id: int | None = None
    scheduler_id: int | None = None
    status: JobStatus | None = None
    attempt_id: int | None = None
    origin: str | None = None
    start_time: str | None = None
    compute_node_id: int | None = None


class FileModel(_InWorkflow):
    name: str
    path: str
    st_mtime: float | None = None


class UserDataModel(_InWorkflow):
    name: str
    data: Any = None
    is_ephemeral: bool | None = None


class ResourceRequirementsModel(_InWorkflow):
    name: str
    num_cpus: int | None = 1
    memory: str | None = "1m"
    num_gpus: int | float | None = 0
    num_nodes: int | None = 1
    runtime: str | None = "PT1M"


class FailureHandlerModel(_InWorkflow):
    name: str
    rules: str
    """A JSON list."""


class SlurmSchedulerModel(_InWorkflow):
    name: str | None = None
    account: str
    nodes: int
    walltime: str
    partition: str | None = None
    mem: str | None = None
    gres: str | None = None
    qos: str | None = None
    tmp: str | None = None
    ntasks_per_node: int | None = None
    extra: str | None = None
    serialize_allocations: bool | None = None


class WorkflowActionModel(_InWorkflow):
    trigger_type: str
    action_type: str
    action_config: Any
    job_ids: list[int] | None = None
    persistent: bool | None = False
    executed: bool | None = False
    trigger_count: int | None = 0
    required_triggers: int | None = 1
    is_recovery: bool | None = False


class _Usage(_InWorkflow):
    peak_memory_bytes: int | None = None
    avg_memory_bytes: int | None = None
    peak_cpu_percent: float | None = None
    avg_cpu_percent: float | None = None


class ResultModel(_Usage):
    job_id: int
    job_name: str | None = None
    run_id: int
    attempt_id: int | None = None
    return_code: int
    status: JobStatus
    completion_time: str
    exec_time_minutes: float
    compute_node_id: int


class ComputeNodeModel(_Usage):
    workflow_id: Annotated[int | None, _ZERO_FOR_NONE]  # type: ignore[assignment]
    """None for a daemon."""
    hostname: str
    pid: int
    start_time: str
    duration_seconds: float | None = None
    is_active: bool | None = None
    num_cpus: Annotated[int | None, _ZERO_FOR_NONE] = None
    memory_gb: Annotated[float | None, _ZERO_FOR_NONE] = None
    num_gpus: int
    num_nodes: int
    time_limit: str | None = None
    compute_node_type: str
    scheduler: Any = None
    scheduler_config_id: int | None = None
    labels: list[str] | None = None
    sample_count: int | None = None


class EventModel(Model):
    id: int | None = None
    """None for an event of torc itself."""
    workflow_id: int
    timestamp: int
    """Unix milliseconds."""
    data: Any


class JobDependencyModel(Model):
    workflow_id: int
    job_id: int
    job_name: str
    depends_on_job_id: int
    depends_on_job_name: str


class _Relationship(Model):
    workflow_id: int
    producer_job_id: int | None = None
    producer_job_name: str | None = None
    consumer_job_id: int | None = None
    consumer_job_name: str | None = None


class JobFileRelationshipModel(_Relationship):
    file_id: int
    file_name: str
    file_path: str


class JobUserDataRelationshipModel(_Relationship):
    user_data_id: int
    user_data_name: str


class RunningJobModel(Model):
    job_id: int
    job_name: str
    compute_node_name: str
    scheduler_type: str
    scheduler_job_id: str | None = None
    start_time: str | None = None


class SlurmJobCorrelationModel(Model):
    job_id: int
    job_name: str
    slurm_job_id: str


class ScheduledComputeNodesModel(_InWorkflow):
    scheduler_id: int
    """The scheduler's own id of the allocation, or 0."""
    scheduler_config_id: int
    scheduler_type: str
    status: str


class RemoteWorkerModel(Model):
    workflow_id: int
    worker: str


class LocalSchedulerModel(_InWorkflow):
    name: str | None = None
    memory: str | None = None
    num_cpus: int | None = None


class SlurmStatsModel(_InWorkflow):
    job_id: int
    run_id: int
    attempt_id: int
    slurm_job_id: str | None = None
    node_list: str | None = None
    ave_cpu_seconds: float | None = None
    max_rss_bytes: int | None = None
    max_vm_size_bytes: int | None = None
    max_disk_read_bytes: int | None = None
    max_disk_write_bytes: int | None = None


class LimitModel(Model):
    name: str
    total: int
    used: int
