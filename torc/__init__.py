"""torc runs graphs of shell jobs on whatever machines you have."""

TYPE_CHECKING = False  # Importing typing for it would be most of the cost of `import torc`.

if TYPE_CHECKING:
    from torc.api import (
        create_jobs,
        iter_documents,
        make_api,
        make_job_label,
        map_function_to_jobs,
        send_api_command,
    )
    from torc.client.asynchronous import AsyncClient
    from torc.client.builder import WorkflowBuilder
    from torc.client.client import Client
    from torc.client.executor.executor import Executor
    from torc.client.executor.future import CallFailed, Future
    from torc.compat.models.spawns import SpawnJobModel, SpawnJobsResponse
    from torc.compat.orchestrator import Orchestrator
    from torc.loggers import setup_logging
    from torc.model.errors import BrokerError, Conflict, InvalidInput, NotFound, TorcError
    from torc.model.resources import Requirement
    from torc.model.states import JobStatus
    from torc.model.workflow import File, UserData
    from torc.spec.job_spec import NewJob

__all__ = [
    "AsyncClient",
    "BrokerError",
    "CallFailed",
    "Client",
    "Conflict",
    "Executor",
    "File",
    "Future",
    "InvalidInput",
    "JobStatus",
    "NewJob",
    "NotFound",
    "Orchestrator",
    "Requirement",
    "SpawnJobModel",
    "SpawnJobsResponse",
    "TorcError",
    "UserData",
    "WorkflowBuilder",
    "create_jobs",
    "iter_documents",
    "make_api",
    "make_job_label",
    "map_function_to_jobs",
    "send_api_command",
    "setup_logging",
]

_NAMES = {
    "api": "create_jobs iter_documents make_api make_job_label map_function_to_jobs "
    "send_api_command",
    "spec.job_spec": "NewJob",
    "client.asynchronous": "AsyncClient",
    "client.builder": "WorkflowBuilder",
    "client.client": "Client",
    "client.executor.executor": "Executor",
    "client.executor.future": "CallFailed Future",
    "compat.orchestrator": "Orchestrator",
    "loggers": "setup_logging",
    "model.errors": "BrokerError Conflict InvalidInput NotFound TorcError",
    "model.resources": "Requirement",
    "model.states": "JobStatus",
    "model.workflow": "File UserData",
    "compat.models.spawns": "SpawnJobModel SpawnJobsResponse",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import a public name when it is first used."""
        from importlib import import_module

        if name in ("api", "exceptions", "loggers", "openapi_client", "testing"):
            return import_module(f"torc.{name}")
        for module, names in _NAMES.items():
            if name in names.split():
                globals()[name] = value = getattr(import_module(f"torc.{module}"), name)
                return value
        raise AttributeError(f"module 'torc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
