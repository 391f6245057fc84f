"""Which of a workflow's jobs a filter means. Lists and actions agree, since both ask here."""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta

from torc.http.dashboard.paging import Page
from torc.http.dashboard.source import Source
from torc.model.errors import InvalidInput
from torc.model.states import JobStatus


class Selection(Page):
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


def select(source: Source, query: Selection) -> Sequence[int]:
    store, workflow = source.store, source.client.workflow(query.id)
    if query.job is not None:
        job = source.client.job(query.job)
        if job.workflow_id != workflow.id:
            raise InvalidInput(f"job {job.id} is not in workflow {workflow.id}")
        return [job.index]
    chosen: Sequence[int] = range(workflow.size)
    if query.status or workflow.total_jobs < workflow.size:
        states = store.jobs.states(workflow.id)
        chosen = list(states.indexes([query.status] if query.status else JobStatus))
    if query.node is not None:
        node_of = source.outline(workflow).node_of
        chosen = [index for index in chosen if node_of[index : index + 1] == [query.node]]
    if query.search or query.labels is not None:
        matches = source.memo.get(
            ("matches", workflow.id, workflow.size, query.search, query.labels),
            lambda: _matches(source, query, workflow.size),
        )
        chosen = [index for index in chosen if index in matches]
    return chosen


def _matches(source: Source, query: Selection, size: int) -> set[int]:
    store, word = source.store, query.search.strip().casefold()
    wanted_id = int(word) if word.isascii() and word.isdigit() and len(word) < 19 else None
    found = {
        index: row.profile
        for index, row in store.jobs.headings(query.id, range(size))
        if word in row.name.casefold() or row.id == wanted_id
    }
    if query.labels is None:
        return set(found)
    digests = {digest: each.labels for digest, each in store.jobs.profiles(query.id).items()}
    return {index for index, own in found.items() if ",".join(digests[own]) == query.labels}
