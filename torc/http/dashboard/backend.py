"""Holds what the dashboard's handlers share: the client, and the reads that are cached."""

import copy
from typing import Self

from torc.client.client import Client
from torc.http.dashboard.cache import ReadCache
from torc.model.records import Workflow
from torc.services.broker import namespace_of
from torc.services.fleet.routing import Overview, read_overview
from torc.services.graphs.outline import Outline, outline_of_workflow

_OUTLINE_SECONDS = 300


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
        version = (workflow.size, workflow.total_jobs, workflow.run_id, workflow.is_started)
        return self.cache.get(
            ("outline", workflow.id, workflow.created_at, version),
            lambda: outline_of_workflow(self.store, workflow.id),
            _OUTLINE_SECONDS,
        )
