"""Puts the sizes of jobs, nodes and allocations into words."""

from torc.model.resources import MIB, Shape
from torc.model.units import format_duration, format_memory
from torc.schedulers.request import Request
from torc.settings.cluster import Partition


def describe_kind(kind: Partition) -> str:
    """Describe the largest job that a kind of node can run."""
    nodes, seconds = kind.max_nodes or kind.total_nodes or 1, kind.max_walltime_secs or 0
    largest = Shape(kind.cpus_per_node, kind.memory_mb, kind.gpus_per_node, nodes, seconds)
    return f"{kind.name} has {describe(largest)}"


def describe(shape: Shape) -> str:
    """Describe a job's size in a few words."""
    parts = [
        f"{shape.num_nodes} nodes" if shape.num_nodes > 1 else "",
        f"{shape.num_cpus} CPU(s)",
        format_memory(shape.memory_mib * MIB),
        f"{shape.num_gpus} GPU(s)" if shape.num_gpus else "",
        format_duration(shape.runtime_seconds) if shape.runtime_seconds else "",
    ]
    return ", ".join(filter(None, parts))


def describe_request(request: Request) -> str:
    """Describe an allocation's size in a few words."""
    parts = [
        f"{request.nodes} nodes" if request.nodes > 1 else "",
        "whole nodes" if request.cpu_request == "whole" else "",
        f"{request.cpus} CPU(s)" if request.cpus and request.cpu_request != "unstated" else "",
        format_memory(request.memory_mib * MIB) if request.memory_mib else "",
        f"{request.gpus} GPU(s)" if request.gpus else "",
        format_duration(request.walltime_seconds),
    ]
    return ", ".join(filter(None, parts)) + (f" on {request.queue}" if request.queue else "")
