"""Selects the jobs that a filter means. Lists and actions agree, since both ask here."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.paging import Page
from torc.model.errors import InvalidInput
from torc.model.states import JobStatus
from torc.services.jobs.searching import indexes_with, search_jobs


class Selection(Page):
    """A filter on a workflow's jobs."""

    id: int
    """The workflow's."""
    job: int | None = None
    status: JobStatus | None = None
    search: str = ""
    """Part of a name, or a job's id."""
    labels: str | None = None
    """The exact set, joined by commas."""
    node: Annotated[int, Meta(ge=0)] | None = None
    """One of the graph's."""


def select(backend: Backend, query: Selection) -> Sequence[int]:
    """List the positions of the jobs that pass a filter."""
    store, workflow = backend.store, backend.client.workflow(query.id)
    if query.job is not None:
        job = backend.client.job(query.job)
        if job.workflow_id != workflow.id:
            raise InvalidInput(f"job {job.id} is not in workflow {workflow.id}")
        return [job.index]
    chosen = indexes_with(store, workflow, query.status)
    if query.node is not None:
        node_of = backend.outline(workflow).node_of
        chosen = [index for index in chosen if node_of[index : index + 1] == [query.node]]
    if query.search or query.labels is not None:
        matches = backend.cache.get(
            ("matches", workflow.id, workflow.size, query.search, query.labels),
            lambda: search_jobs(store, workflow, query.search, query.labels),
        )
        chosen = [index for index in chosen if index in matches]
    return chosen
