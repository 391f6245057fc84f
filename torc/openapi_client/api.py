"""Offers the API object under each of the original's names and paths, such as `default_api`."""

from torc.compat.connection import ApiClient as ApiClient
from torc.compat.connection import Configuration as Configuration
from torc.compat.default_api import DefaultApi as DefaultApi
from torc.openapi_client.aliases import alias_submodules

WorkflowsApi = JobsApi = FilesApi = UserDataApi = ResultsApi = SystemApi = DefaultApi
ResourceRequirementsApi = FailureHandlersApi = SlurmSchedulersApi = DefaultApi
WorkflowActionsApi = ComputeNodesApi = EventsApi = DefaultApi
AccessControlApi = LocalSchedulersApi = RemoteWorkersApi = RoCrateEntitiesApi = DefaultApi
ScheduledComputeNodesApi = SlurmStatsApi = TasksApi = DefaultApi

alias_submodules(__name__)
