"""See what resource tags resolve to.

Example:
    torc resources explain flow.yaml --runner lsf
"""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import typer

from torc.cli import cluster_options as shared
from torc.cli import context
from torc.cli.render.output import show_list, warn
from torc.model.units import format_duration, format_memory

if TYPE_CHECKING:
    from torc.autoscale.planning.tags import Resolved, Sourced
    from torc.model.graph import JobProfile

app = typer.Typer()

_Entry = tuple[str, Any, str]


@app.command()
def explain(
    spec: Annotated[str, typer.Argument(metavar="SPEC", help="A spec file, or `-` for stdin.")],
    runner: shared.Scheduler = None,
) -> None:
    """Show what each job would ask a cluster for, and where each value comes from.

    Jobs of a sweep that ask for the same are shown once. One that declares nothing is shown as
    `torc run --runner` treats it.

    Example:
        torc resources explain flow.yaml --runner lsf
    """
    from torc.autoscale.planning.tags import Placer
    from torc.cli.cluster_run import site_of
    from torc.cli.creating import load

    graph = load(spec, skip_checks=True).graph
    placer = Placer(site_of(None, runner), pooled=True, has_schedulers=bool(graph.schedulers))
    placer.learn(graph.jobs.profiles)
    for warning in placer.warnings:
        warn(warning)
    names = list(graph.jobs.names)
    for sweep in graph.sweeps:
        names[sweep.first : sweep.first + sweep.count] = [sweep.name] * sweep.count
    rows = (
        {"job": name, "count": count, "field": field, "value": value, "source": source}
        for (name, profile), count in Counter(zip(names, graph.jobs.profiles, strict=True)).items()
        for field, value, source in _entries(profile, placer.resolve(profile))
    )
    show_list(rows, ["job", "count", "field", "value", "source"])


def _entries(profile: "JobProfile", resolved: "Resolved | None") -> list[_Entry]:
    if profile.labels:
        return [("labels", ",".join(profile.labels), "no allocation runs a labeled job")]
    if resolved is None:
        needs = profile.requirement
        amounts = {
            "cores": needs.num_cpus,
            "memory": format_memory(needs.memory_bytes),
            "gpus": needs.num_gpus,
            "nodes": needs.num_nodes,
            "runtime": format_duration(needs.runtime_seconds),
        }
        return [
            (field, value, f"resource_requirements {needs.name}")
            for field, value in amounts.items()
        ]
    return [
        _entry("cores", resolved.cores),
        _entry("memory", resolved.memory_bytes, format_memory(resolved.memory_bytes.value)),
        *([_entry("gpus", resolved.gpus)] if resolved.gpus.value else []),
        _entry("queue", resolved.queue),
        _entry(
            "walltime", resolved.walltime_seconds, format_duration(resolved.walltime_seconds.value)
        ),
        _entry("project", resolved.project),
        *(_entry("select", predicate) for predicate in resolved.predicates),
    ]


def _entry(field: str, sourced: "Sourced[Any]", shown: str = "") -> _Entry:
    source = sourced.source
    if source.startswith("runner."):
        source += f" ({context.settings().origin(source)})"
    return field, shown or sourced.value, source
