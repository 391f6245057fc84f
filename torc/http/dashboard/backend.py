"""Holds what the dashboard's handlers share: the client, and the reads that are cached."""

import copy
from collections.abc import Callable
from typing import Self, TypeVar

from torc.client.client import Client
from torc.http.dashboard.cache import ReadCache
from torc.model.records import Workflow
from torc.model.states import FAILURES
from torc.services.broker import namespace_of
from torc.services.fleet.routing import Overview, read_overview
from torc.services.graphs.outline import Outline, outline_of_workflow
from torc.services.graphs.timing import CriticalPath
from torc.services.results.columns import ColumnReader, Columns
from torc.services.triage.failures import FailureGroup, failure_groups
from torc.services.workflows.timeline import Bar, Timeline

_GRAPH_SECONDS = 300
_RESULTS_SECONDS = 600

T = TypeVar("T")


class Backend:
    """The dashboard's way to the services."""

    def __init__(self, client: Client) -> None:
        self.client, self.store = client, client.store
        self.namespace = namespace_of(self.store)
        self.cache = ReadCache()

    def with_client(self, client: Client) -> Self:
        """Return a view with the same cache, whose calls are made by another caller."""
        view = copy.copy(self)
        view.client = client
        return view

    def overview(self) -> Overview:
        """Return the namespace's workflows, runners and routes."""
        return self.cache.get("overview", lambda: read_overview(self.store))

    def outline(self, workflow: Workflow) -> Outline:
        """Return a workflow's outline, which is read again when its jobs have changed."""
        return self._of_graph(workflow, outline_of_workflow)

    def critical_path(self, workflow: Workflow) -> CriticalPath:
        """Return what finds a workflow's critical path."""
        return self._of_graph(workflow, CriticalPath)

    def bars(self, workflow: Workflow) -> list[Bar]:
        """List the attempts of a workflow, in all of its runs."""
        key = ("timeline", workflow.id, workflow.created_at, workflow.run_id)
        return self.cache.get(key, Timeline, _RESULTS_SECONDS).bars(self.store, workflow)

    def result_columns(self, workflow: Workflow) -> Columns:
        """Return the parameters and metrics of a workflow's completed jobs."""
        key = ("results", workflow.id, workflow.created_at, workflow.revision)
        return self.cache.get(key, ColumnReader, _RESULTS_SECONDS).read(self.store, workflow.id)

    def failure_groups(self, workflow: Workflow) -> list[FailureGroup]:
        """List a workflow's failure groups, which are read again when more jobs have failed."""
        failed = [workflow.counts[status] for status in sorted(FAILURES)]
        key = ("failures", workflow.id, workflow.created_at, workflow.revision, *failed)
        return self.cache.get(
            key, lambda: failure_groups(self.store, workflow.id), _RESULTS_SECONDS
        )

    def _of_graph(self, workflow: Workflow, read: Callable[..., T]) -> T:
        key = (read, workflow.id, workflow.created_at, workflow.size, workflow.revision)
        return self.cache.get(key, lambda: read(self.store, workflow.id), _GRAPH_SECONDS)
