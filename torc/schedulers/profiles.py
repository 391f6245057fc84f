"""Finds what a cluster's nodes are like, and which kind of node suits a job."""

import os
import re
import socket
from collections.abc import Iterable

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


def find_profile(site: Site, name: str = "") -> HpcProfile:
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
    return replace(profile, partitions=profile.partitions or backend_for(site).partitions())


def default_account(hpc: HpcSettings) -> str:
    """Return the account to charge when nothing else names one."""
    profile = hpc.custom_profiles.get(profile_name(hpc))
    return (profile and profile.default_account) or hpc.default_account


def holds(partition: Partition, shape: Shape) -> bool:
    """Say whether a kind of node can run a job."""
    most_nodes = partition.max_nodes or partition.total_nodes or shape.num_nodes
    return (
        shape.num_cpus <= partition.cpus_per_node
        and shape.memory_mib <= partition.memory_mb
        and shape.num_gpus <= partition.gpus_per_node
        and shape.num_nodes <= min(most_nodes, partition.total_nodes or most_nodes)
        and shape.runtime_seconds <= (partition.max_walltime_secs or shape.runtime_seconds)
    )


def choose(partitions: Iterable[Partition], shape: Shape, preferred: str = "") -> Partition | None:
    """Return the most ordinary kind of node that holds a job."""

    def drawbacks(partition: Partition) -> tuple[bool | int, ...]:
        return (
            partition.name != preferred,
            partition.requires_explicit_request,
            "debug" in partition.name.lower(),
            bool(partition.gpus_per_node) and not shape.num_gpus,
            not partition.is_default,
            -(partition.total_nodes or 0),
        )

    return min((one for one in partitions if holds(one, shape)), key=drawbacks, default=None)


def _detects(profile: HpcProfile) -> bool:
    name, _, value = profile.detect_env_var.partition("=")
    if name and os.environ.get(name) == value:
        return True
    pattern = profile.detect_hostname
    return bool(pattern and re.search(pattern, socket.gethostname()))
