"""Finds what a cluster's nodes are like, and which kind of node suits a job."""

import os
import re
import socket
from collections.abc import Sequence

from msgspec.structs import replace

from torc.model.errors import NotFound, suggestion
from torc.model.resources import Shape
from torc.schedulers.registry import backend_for
from torc.schedulers.request import Site
from torc.settings.cluster import HpcProfile, HpcSettings, Partition

LIVE = "slurm"
"""The name of the profile that lists no partitions, so that the scheduler is asked."""
_LIVE_PROFILE = HpcProfile(display_name="This cluster", description="Whatever sinfo reports")


def all_profiles(hpc: HpcSettings) -> dict[str, HpcProfile]:
    """Return every profile, by name."""
    return {LIVE: _LIVE_PROFILE} | hpc.custom_profiles


def profile_name(hpc: HpcSettings) -> str:
    """Name the configured profile, else the first that detects this host, else the live one."""
    detected = (name for name, profile in hpc.custom_profiles.items() if _detects(profile))
    return hpc.profile or next(detected, LIVE)


def find_profile(site: Site, name: str = "", cluster: str = "") -> HpcProfile:
    """Return a profile, by default the site's. One without partitions gets the cluster's own."""
    name = name or profile_name(site.hpc)
    profiles = all_profiles(site.hpc)
    if name not in profiles:
        hint = suggestion(name, profiles) or (
            f", as no site's is built in; use {LIVE!r}, which asks the cluster itself, "
            "or describe the cluster under hpc.custom_profiles"
        )
        raise NotFound(f"no HPC profile named {name!r}{hint}")
    profile = profiles[name]
    return replace(
        profile, partitions=profile.partitions or backend_for(site, cluster).partitions()
    )


def default_account(hpc: HpcSettings) -> str:
    """Return the account to charge when nothing else names one."""
    profile = hpc.custom_profiles.get(profile_name(hpc))
    return (profile and profile.default_account) or hpc.default_account


def holds(kind: Partition, shape: Shape, among: Sequence[Partition] = ()) -> bool:
    """Say whether a kind of node can run a job, with the help of larger ones `among` these."""
    nodes = nodes_like(kind, among) or shape.num_nodes
    return (
        shape.num_cpus <= kind.cpus_per_node
        and shape.memory_mib <= kind.memory_mb
        and shape.num_gpus <= kind.gpus_per_node
        and kind.min_nodes <= shape.num_nodes <= min(nodes, kind.max_nodes or nodes)
        and shape.runtime_seconds <= (kind.max_walltime_secs or shape.runtime_seconds)
    )


def covers(larger: Partition, kind: Partition) -> bool:
    """Say whether a node of one kind would do for an allocation that was sized for another."""
    return (
        larger.name == kind.name
        and larger.cpus_per_node >= kind.cpus_per_node
        and larger.memory_mb >= kind.memory_mb
        and larger.gpus_per_node >= kind.gpus_per_node
    )


def nodes_like(kind: Partition, among: Sequence[Partition]) -> int | None:
    """Count the nodes that cover a kind, or return None if their number is not known."""
    totals = [other.total_nodes for other in among or [kind] if covers(other, kind)]
    return sum(filter(None, totals)) if all(totals) else None


def with_memory_per_cpu(kind: Partition, mib: int | None) -> Partition:
    """Return what can be had of a kind of node when each CPU comes with so much memory."""
    if not mib:
        return kind
    cpus = max(min(kind.cpus_per_node, kind.memory_mb // mib), 1)
    return replace(kind, cpus_per_node=cpus, memory_mb=min(cpus * mib, kind.memory_mb))


def choose(partitions: Sequence[Partition], shape: Shape, preferred: str = "") -> Partition | None:
    """Return the most ordinary kind of node that holds a job."""

    def drawbacks(partition: Partition) -> tuple[bool | int, ...]:
        return (
            partition.name != preferred,
            partition.requires_explicit_request,
            "debug" in partition.name.lower(),
            bool(partition.gpus_per_node) and not shape.num_gpus,
            not partition.is_default,
            -(partition.total_nodes or 0),
            not partition.shared,
        )

    holding = (one for one in partitions if holds(one, shape, partitions))
    return min(holding, key=drawbacks, default=None)


def _detects(profile: HpcProfile) -> bool:
    name, _, value = profile.detect_env_var.partition("=")
    if name and os.environ.get(name) == value:
        return True
    pattern = profile.detect_hostname
    return bool(pattern and re.search(pattern, socket.gethostname()))
