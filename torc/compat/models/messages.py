"""Defines the models of the requests and responses that are not one record."""

from typing import Any, Generic, TypeVar

from torc.compat.models.base import Model
from torc.compat.models.records import FileModel, JobModel, ResultModel, UserDataModel
from torc.model.states import JobStatus

T = TypeVar("T")


class Page(Model, Generic[T]):
    """What every `list_` method returns."""

    items: list[T]
    count: int
    offset: int
    max_limit: int
    total_count: int
    has_more: bool


class JobsModel(Model):
    jobs: list[JobModel]


class FilesModel(Model):
    files: list[FileModel]


class UserDataListModel(Model):
    user_data: list[UserDataModel]


class ClaimJobsResponse(JobsModel):
    reason: str | None = None


class ComputeNodesResources(Model):
    id: int | None = None
    num_cpus: int
    memory_gb: float
    num_gpus: int
    num_nodes: int
    time_limit: str | None = None
    scheduler_config_id: int | None = None
    labels: list[str] | None = None


class ArchiveWorkflowRequest(Model):
    is_archived: bool


class DeleteCountResponse(Model):
    count: int


class IsCompleteResponse(Model):
    is_complete: bool
    is_canceled: bool


class IsUninitializedResponse(Model):
    is_uninitialized: bool


class JobStatusCounts(Model):
    uninitialized: int
    blocked: int
    ready: int
    pending: int
    running: int
    completed: int
    failed: int
    canceled: int
    terminated: int
    disabled: int
    pending_failed: int


class WorkflowStatusResponse(IsCompleteResponse):
    workflow_id: int
    workflow_name: str
    workflow_user: str
    total_jobs: int
    jobs_by_status: JobStatusCounts
    total_exec_time_minutes: float
    walltime_seconds: float | None = None
    active_compute_nodes: int
    pending_scheduled_nodes: int
    active_scheduled_nodes: int


class ResetJobStatusRequest(Model):
    job_ids: list[int] | None = None
    statuses: list[JobStatus] | None = None
    dry_run: bool | None = None


class ResetJobStatusSkipped(Model):
    job_id: int
    reason: str


class ResetJobStatusResponse(Model):
    workflow_id: int
    status: str
    updated_count: int
    reset_type: str | None = None
    reset: list[int] | None = None
    skipped: list[ResetJobStatusSkipped] | None = None


class ListJobIdsResponse(Model):
    job_ids: list[int]
    count: int


class ListMissingUserDataResponse(Model):
    user_data: list[int]


class ListRequiredExistingFilesResponse(Model):
    files: list[int]


class MessageResponse(Model):
    message: str


class PingResponse(Model):
    status: str


class VersionResponse(Model):
    version: str
    api_version: str


class ErrorResponse(Model):
    error: dict[str, str]
    """Its `error` names the status, and its `message` the cause."""
    message: str


class JobCompletionEntry(Model):
    job_id: int
    run_id: int
    status: JobStatus
    result: ResultModel


class BatchCompleteJobsRequest(Model):
    completions: list[JobCompletionEntry]


class JobCompletionError(Model):
    job_id: int
    message: str


class BatchCompleteJobsResponse(Model):
    completed: list[int]
    errors: list[JobCompletionError]


class ClaimActionRequest(Model):
    compute_node_id: int | None = None


class ClaimActionResponse(Model):
    action_id: int
    success: bool = True


class ActiveTaskResponse(Model):
    task: Any = None


class AccessCheckResponse(Model):
    has_access: bool
    user_name: str
    workflow_id: int
    reason: str | None = None


class ReloadAuthResponse(Model):
    message: str
    user_count: int


class ProcessChangedJobInputsResponse(Model):
    reinitialized_jobs: list[str]


class GetReadyJobRequirementsResponse(Model):
    num_jobs: int
    num_cpus: int
    num_gpus: int
    memory_gb: float
    max_num_nodes: int
    max_runtime: str


CreateJobsResponse = JobsModel
CreateFilesResponse = FilesModel
CreateUserDataListResponse = UserDataListModel
ClaimNextJobsResponse = ClaimJobsBasedOnResources = ClaimJobsResponse
ListWorkflowsResponse = ListJobsResponse = ListFilesResponse = ListUserDataResponse = Page
ListResultsResponse = ListResourceRequirementsResponse = ListSlurmSchedulersResponse = Page
ListFailureHandlersResponse = ListComputeNodesResponse = ListEventsResponse = Page
ListJobDependenciesResponse = ListJobFileRelationshipsResponse = RunningJobsResponse = Page
ListJobUserDataRelationshipsResponse = SlurmJobCorrelationsResponse = Page
ListLocalSchedulersResponse = ListScheduledComputeNodesResponse = ListSlurmStatsResponse = Page
