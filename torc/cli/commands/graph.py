"""`torc graph`."""

from typing import Annotated

import typer

from torc.cli import context
from torc.cli.render.output import say, show_json, warn
from torc.services.checks import is_id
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
    if is_id(source):
        store = context.store()
        outline = outline_of_workflow(store, int(source), max_nodes)
        counts = node_counts(store, int(source), outline)
    else:
        from torc.spec import load_spec

        libraries = context.settings().task_libraries
        loaded = load_spec(source, skip_checks=True, task_libraries=libraries)
        for warning in loaded.warnings:
            warn(warning)
        outline, counts = outline_of_spec(loaded.graph, max_nodes), None
    if context.output_format() != "json":
        say("\n".join((diagrams.dot if dot else diagrams.mermaid)(outline, counts)))
        return
    nodes = [
        {"name": node.name, "jobs": node.size, "labels": node.labels}
        | ({"jobs_by_status": counts[number]} if counts else {})
        for number, node in enumerate(outline.nodes)
    ]
    show_json({"name": outline.name, "nodes": nodes, "edges": outline.edges})
