"""Makes a graph of jobs small enough to draw, by joining each sweep into one node."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from torc.model.graph import JobGraph, Sweep
from torc.model.labels import Labels
from torc.model.states import JobStatus
from torc.store import Store
from torc.store.jobs.barriers import group_barriers
from torc.store.layout.state_codes import STATUS_OF, StateCode

MOST_NODES = 150

_NUMBER = re.compile("[0-9]+")


class Node(NamedTuple):
    """One job, or several similar jobs, in an outline."""

    name: str
    size: int
    first: int
    """The index of its first job."""
    labels: Labels = ()
    """That job's."""


class Outline(NamedTuple):
    """A workflow's graph, with similar jobs joined into nodes."""

    name: str
    nodes: list[Node]
    edges: list[tuple[int, int]]
    """From what is needed to what needs it. A node's jobs may need one another."""
    node_of: list[int]
    """For each job index; -1 if the job was deleted."""


def node_counts(store: Store, workflow_id: int, outline: Outline) -> list[Counter[JobStatus]]:
    """Count, for each node of a stored workflow's outline, its jobs by status."""
    codes = store.jobs.states(workflow_id).codes
    counts: list[Counter[JobStatus]] = [Counter() for _ in outline.nodes]
    for (node, code), count in Counter(zip(outline.node_of, codes, strict=False)).items():
        if node >= 0 and code in STATUS_OF:
            counts[node][STATUS_OF[code]] += count
    return counts


def stages_of(outline: Outline, most: int) -> tuple[list[str], list[int]]:
    """Name the largest few stages of an outline, and say which each node is in, or else -1.

    A stage is a node, or if those are too many, all whose names differ only in numbers.
    """
    stage_of = _grouped([node.name for node in outline.nodes], most)
    sizes: Counter[str] = Counter()
    for node in outline.nodes:
        sizes[stage_of[node.name]] += node.size
    names = list(filter(dict(sizes.most_common(most)).__contains__, sizes))
    numbers = {name: number for number, name in enumerate(names)}
    return names, [numbers.get(stage_of[node.name], -1) for node in outline.nodes]


def outline_of_spec(graph: JobGraph, most_nodes: int = MOST_NODES) -> Outline:
    """Outline a workflow that is not stored, in at most `most_nodes` nodes."""
    jobs = graph.jobs
    titles: list[str | None] = list(jobs.names)
    nodes, node_of = _collapse(titles, graph.sweeps, most_nodes)
    nodes = [node._replace(labels=jobs.profiles[node.first].labels) for node in nodes]
    find, barriers = node_of.__getitem__, group_barriers(jobs.dependencies, 0)
    sides = {(frozenset(map(find, up)), frozenset(map(find, down))) for up, down in barriers}
    edges = sorted({(before, after) for up, down in sides for before in up for after in down})
    return Outline(graph.settings.name, nodes, edges, node_of)


def outline_of_workflow(store: Store, workflow_id: int, most_nodes: int = MOST_NODES) -> Outline:
    """Outline a stored workflow, in at most `most_nodes` nodes."""
    workflow, sweeps = store.workflows.get(workflow_id), store.workflows.sweeps(workflow_id)
    states = store.jobs.states(workflow_id)
    titles: list[str | None] = [""] * len(states)
    swept = {index for sweep in sweeps for index in range(sweep.first, sweep.first + sweep.count)}
    single = [index for index in range(len(states)) if index not in swept]
    for index, heading in store.jobs.headings(workflow_id, single):
        titles[index] = heading.name
    for index in states.with_codes(StateCode.DELETED):
        titles[index] = None
    nodes, node_of = _collapse(titles, sweeps, most_nodes)
    firsts = {job.index: job for job in store.jobs.read(workflow_id, [n.first for n in nodes])}
    nodes = [
        node._replace(labels=firsts[node.first].profile.labels) if node.first in firsts else node
        for node in nodes
    ]
    links = store.jobs.group_links(workflow_id, node_of)
    edges = sorted(link for link in links if min(link) >= 0)
    return Outline(workflow.settings.name, nodes, edges, node_of)


def _grouped(names: list[str], most: int) -> dict[str, str]:
    """Map each name to itself or, if they are too many, to the pattern that it shares."""
    patterns = [_NUMBER.sub("#", name) for name in names] if len(names) > most else names
    alike = Counter(patterns)
    return {
        name: own if alike[own] > 1 else name for name, own in zip(names, patterns, strict=True)
    }


def _collapse(
    titles: list[str | None], sweeps: Sequence[Sweep], most: int
) -> tuple[list[Node], list[int]]:
    """If sweeps are not enough, join names that differ only in numbers, and then neighbours."""
    for sweep in sweeps:
        span = slice(sweep.first, sweep.first + sweep.count)
        titles[span] = [None if title is None else sweep.name for title in titles[span]]
    distinct = [title for title in dict.fromkeys(titles) if title is not None]
    group_of = _grouped(distinct, most)
    names = list(dict.fromkeys(group_of.values()))
    step = max(-(-len(names) // most), 1)
    number_of = {name: at // step for at, name in enumerate(names)}
    node_of = [-1 if title is None else number_of[group_of[title]] for title in titles]

    sizes, nodes, first = Counter(node_of), [], 0
    for number, at in enumerate(range(0, len(names), step)):
        joined = names[at : at + step]
        name = joined[0] if len(joined) == 1 else f"{joined[0]} … {joined[-1]}"
        first = node_of.index(number, first)
        nodes.append(Node(name, sizes[number], first))
    return nodes, node_of
