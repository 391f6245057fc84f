"""Serves a workflow's graph, with the states and times of its nodes and its critical path."""

from itertools import pairwise

from torc.http.dashboard.backend import Backend
from torc.http.dashboard.overview import Document, OneWorkflow
from torc.services.graphs.outline import node_counts
from torc.services.graphs.timing import latest_attempts, node_times
from torc.services.jobs.searching import job_ids_at


def graph(backend: Backend, query: OneWorkflow) -> Document:
    """Return a workflow's outline, with each node's jobs counted by status."""
    outline = backend.outline(backend.client.workflow(query.id))
    counts = node_counts(backend.store, query.id, outline)
    ids = job_ids_at(backend.store, query.id, (node.first for node in outline.nodes))
    nodes = [
        node._asdict() | {"job_id": job_id, "counts": own}
        for node, job_id, own in zip(outline.nodes, ids, counts, strict=True)
    ]
    return {"nodes": nodes, "edges": outline.edges}


def graph_times(backend: Backend, query: OneWorkflow) -> Document:
    """Return the times of the outline's nodes, and the nodes and edges of the critical path."""
    workflow = backend.client.workflow(query.id)
    outline, latest = backend.outline(workflow), latest_attempts(backend.bars(workflow))
    path = backend.critical_path(workflow).jobs(latest)
    nodes = [outline.node_of[job] for job in path if job < len(outline.node_of)]
    return {
        "times": [time and time._asdict() for time in node_times(outline, latest)],
        "path": {
            "jobs": len(path),
            "seconds": sum(latest[job].end - latest[job].start for job in path),
            "nodes": list(set(nodes)),
            "edges": list(set(pairwise(nodes))),
        },
    }
