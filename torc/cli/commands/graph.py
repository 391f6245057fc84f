"""Defines the command `torc graph`."""

from typing import Annotated

import typer

from torc.cli import context, creating
from torc.cli.options import TaskNames
from torc.cli.render.output import say, show_json
from torc.services.graphs import diagrams
from torc.services.graphs.outline import (
    MOST_NODES,
    node_counts,
    outline_of_spec,
    outline_of_workflow,
)


def command(
    source: Annotated[
        str, typer.Argument(metavar="SPEC|ID", help="A spec file, - for stdin, or a workflow's id.")
    ],
    tasks: TaskNames = None,
    dot: Annotated[bool, typer.Option("--dot", help="Print Graphviz DOT, not Mermaid.")] = False,
    max_nodes: Annotated[
        int, typer.Option(min=1, metavar="N", help="Join similar jobs until there are no more.")
    ] = MOST_NODES,
) -> None:
    """Print the graph of jobs, with each sweep as one node. A stored one is coloured by state.

    Examples:
        torc graph spec.yaml
        torc graph 1 --dot | dot -Tsvg > graph.svg
    """
    found = creating.source_of(source, tasks, skip_checks=True)
    if isinstance(found, int):
        outline = outline_of_workflow(context.store(), found, max_nodes)
        counts = node_counts(context.store(), found, outline)
    else:
        outline, counts = outline_of_spec(found, max_nodes), None
    if context.output_format() != "json":
        say("\n".join((diagrams.dot if dot else diagrams.mermaid)(outline, counts)))
        return
    nodes = [
        {"name": node.name, "jobs": node.size, "labels": node.labels}
        | ({"jobs_by_status": counts[number]} if counts else {})
        for number, node in enumerate(outline.nodes)
    ]
    show_json({"name": outline.name, "nodes": nodes, "edges": outline.edges})
