"""Serves a workflow's failed jobs, grouped by the signatures of their messages."""

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document
from torc.http.dashboard.paging import Page


class FailurePage(Page):
    """A request for a page of a workflow's failure groups."""

    id: int


def failures(backend: Backend, query: FailurePage) -> Document:
    """Return a page of failure groups, the largest first."""
    groups = backend.failure_groups(backend.client.workflow(query.id))
    items = [
        {
            "signature": group.signature,
            "count": group.count,
            "message": group.message,
            "example": {"id": group.example.id, "name": group.example.name},
            "code": group.result and group.result.measures.return_code,
        }
        for group in groups[query.rows(len(groups))]
    ]
    return query.of(len(groups)) | {"items": items}
