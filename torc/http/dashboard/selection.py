"""Selects the jobs that a filter means, and for an action those that the page showed."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.paging import Page
from torc.model.errors import InvalidInput
from torc.model.states import JobStatus
from torc.services.jobs.searching import flaky_indexes, indexes_with, job_ids_at, search_jobs
from torc.util.positions import unpack_positions


class Selection(Page):
    """A filter on a workflow's jobs."""

    id: int
    """The workflow's."""
    status: JobStatus | None = None
    search: str = ""
    """Part of a name, or a job's id."""
    labels: str | None = None
    """The exact set, joined by commas."""
    node: Annotated[int, Meta(ge=0)] | None = None
    """One of the graph's."""
    limit: str | None = None
    """The name of one that the jobs need."""
    failure: str | None = None
    """The signature of a failure group."""
    flaky: bool = False


class Shown(Struct):
    """The jobs that an action is for. It has no filter, whose matches change as jobs run."""

    id: int
    """The workflow's."""
    job: int | None = None
    positions: str = ""
    """Without a `job`, the packed positions that came with the list."""


def select(backend: Backend, query: Selection) -> Sequence[int]:
    """List the positions of the jobs that pass a filter."""
    store, workflow = backend.store, backend.client.workflow(query.id)
    chosen = indexes_with(store, workflow, query.status)
    if query.node is not None:
        node_of = backend.outline(workflow).node_of
        chosen = [index for index in chosen if node_of[index : index + 1] == [query.node]]
    if query.flaky:
        chosen = list(filter(flaky_indexes(store, workflow.id).__contains__, chosen))
    if query.failure is not None:
        groups = backend.failure_groups(workflow)
        wanted = next((set(each.job_ids) for each in groups if each.signature == query.failure), ())
        ids = job_ids_at(store, workflow.id, chosen)
        chosen = [index for index, job_id in zip(chosen, ids, strict=True) if job_id in wanted]
    if query.search or query.labels is not None or query.limit is not None:
        terms = query.search, query.labels, query.limit
        matches = backend.cache.get(
            ("matches", workflow.id, workflow.size, *terms),
            lambda: search_jobs(store, workflow, *terms),
        )
        chosen = [index for index in chosen if index in matches]
    return chosen


def shown_jobs(backend: Backend, request: Shown) -> list[int]:
    """List the positions of the jobs that an action is for."""
    workflow = backend.client.workflow(request.id)
    if request.job is not None:
        job = backend.client.job(request.job)
        if job.workflow_id != workflow.id:
            raise InvalidInput(f"job {job.id} is not in workflow {workflow.id}")
        return [job.index]
    try:
        return unpack_positions(request.positions, workflow.size)
    except ValueError:
        raise InvalidInput(f"`positions` is no list of jobs of workflow {workflow.id}") from None
