"""Serves a workflow's graph, with the states and times of its nodes and its critical path."""

from itertools import pairwise

from msgspec import Struct

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document
from torc.model.records import Workflow
from torc.services.graphs.outline import Outline, node_counts
from torc.services.graphs.timing import latest_attempts, node_times
from torc.services.jobs.searching import job_ids_at

MOST_TIMED_AT_ONCE = 20_000
"""A tab of a larger workflow opens without its critical path, and then asks again."""


class GraphRequest(Struct):
    """A request for a workflow's graph."""

    id: int
    is_opening: bool = False


def graph(backend: Backend, query: GraphRequest) -> Document:
    """Return a workflow's outline, with each node's jobs counted by status, and their times."""
    workflow = backend.client.workflow(query.id)
    outline = backend.outline(workflow)
    counts = node_counts(backend.store, query.id, outline)
    ids = job_ids_at(backend.store, query.id, (node.first for node in outline.nodes))
    nodes = [
        node._asdict() | {"job_id": job_id, "counts": own}
        for node, job_id, own in zip(outline.nodes, ids, counts, strict=True)
    ]
    is_partial = query.is_opening and workflow.size > MOST_TIMED_AT_ONCE
    drawn: Document = {"nodes": nodes, "edges": outline.edges, "is_partial": is_partial}
    return drawn if is_partial else drawn | _times(backend, workflow, outline)


def _times(backend: Backend, workflow: Workflow, outline: Outline) -> Document:
    latest = latest_attempts(backend.bars(workflow))
    path = backend.critical_path(workflow).jobs(latest)
    nodes = [outline.node_of[job] for job in path if job < len(outline.node_of)]
    return {
        "times": [time and time._asdict() for time in node_times(outline, latest)],
        "path": {
            "jobs": len(path),
            "seconds": sum(latest[job].end - latest[job].start for job in path),
            "nodes": sorted(set(nodes)),
            "edges": sorted(set(pairwise(nodes))),
        },
    }
