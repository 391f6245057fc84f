"""The ways in which scripts build an API object without `make_api`."""

from dataclasses import dataclass, field

from torc.compat.default_api import DefaultApi as DefaultApi


@dataclass
class Configuration:
    host: str | None = None


@dataclass
class ApiClient:
    configuration: Configuration = field(default_factory=Configuration)


WorkflowsApi = JobsApi = FilesApi = UserDataApi = ResultsApi = SystemApi = DefaultApi
ResourceRequirementsApi = FailureHandlersApi = SlurmSchedulersApi = DefaultApi
WorkflowActionsApi = ComputeNodesApi = EventsApi = DefaultApi
