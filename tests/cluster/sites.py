"""Clusters on paper, for the tests that call no scheduler."""

from collections import Counter

import msgspec

from torc.autoscale.planning.demand import Demand
from torc.autoscale.planning.planner import Planner
from torc.autoscale.planning.pools import Pools
from torc.model.resources import Shape
from torc.model.workflow import WorkflowSettings
from torc.schedulers.request import Site
from torc.settings.cluster import HpcSettings, RunnerSettings

HOUR = 3600
STANDARD = {
    "name": "standard",
    "cpus_per_node": 104,
    "memory_mb": 240 * 1024,
    "max_walltime_secs": 4 * HOUR,
    "is_default": True,
}
SHARED = {
    "name": "shared",
    "cpus_per_node": 8,
    "memory_mb": 32768,
    "shared": True,
    "is_default": True,
}
GPU = SHARED | {"name": "gpu", "gpus_per_node": 2, "max_walltime_secs": HOUR, "is_default": False}


def site(*partitions, kind="slurm", runner=None, max_allocations=50, **rest):
    hpc = {"max_allocations": max_allocations}
    if partitions:
        hpc |= {"profile": "paper", "custom_profiles": {"paper": {"partitions": partitions}}}
    return Site(
        kind,
        msgspec.convert(runner or {}, RunnerSettings),
        msgspec.convert(hpc, HpcSettings),
        **rest,
    )


def planner(*partitions, schedulers=(), placements=None, slurm_defaults=None, **options):
    workflow = WorkflowSettings("test", slurm_defaults=slurm_defaults or {})
    return Planner(Pools(site(*partitions, **options), workflow, schedulers, placements))


def job(cpus=1, gib=1, minutes=60, **rest):
    return Shape(num_cpus=cpus, memory_mib=int(gib * 1024), runtime_seconds=minutes * 60, **rest)


def ready(counts, **rest):
    return Demand(ready=Counter(counts), **rest)
