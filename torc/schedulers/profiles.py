"""What a cluster's nodes are like: from a configured profile, or from `sinfo`."""

import os
import re
import socket
from collections.abc import Iterable

from msgspec.structs import replace

from torc.model.errors import NotFound, suggestion
from torc.model.resources import Shape
from torc.model.units import gpus_in_gres
from torc.schedulers.shell import call
from torc.settings.cluster import HpcProfile, HpcSettings, Partition, RunnerSettings

LIVE = "slurm"
LIVE_PROFILE = HpcProfile(display_name="This cluster", description="Whatever sinfo reports")

_SINFO_FORMAT = "%P|%a|%c|%m|%l|%D|%h|%s|%G"
_SINFO_ROW = re.compile(
    r"^(?P<name>[^|\s*]+)(?P<default>\*?)\|up\|(?P<cpus>[1-9]\d*)\+?\|(?P<memory>[1-9]\d*)\+?\|"
    r"(?P<limit>[^|]*)\|(?P<nodes>\d+)\|(?P<sharing>[^|]*)\|(?:\d+-)?(?P<most>[^|]*)\|(?P<gres>.*)$",
    re.MULTILINE,
)
_GPU_TYPE = re.compile(r"(?:^|,)gpu:([^:,(]+):")


def profile_name(hpc: HpcSettings) -> str:
    """The profile that is configured, else the first that detects this host, else the live one."""
    detected = (name for name, profile in hpc.custom_profiles.items() if _detects(profile))
    return hpc.profile or next(detected, LIVE)


def find_profile(hpc: HpcSettings, runner: RunnerSettings, name: str = "") -> HpcProfile:
    """A profile that lists no partitions gets the cluster's own."""
    name = name or profile_name(hpc)
    profiles = {LIVE: LIVE_PROFILE} | hpc.custom_profiles
    if name not in profiles:
        hint = suggestion(name, profiles) or (
            f", as no site's is built in; use {LIVE!r}, which asks the cluster itself, "
            "or describe the cluster under hpc.custom_profiles"
        )
        raise NotFound(f"no HPC profile named {name!r}{hint}")
    profile = profiles[name]
    return profile if profile.partitions else replace(profile, partitions=discover(runner))


def default_account(hpc: HpcSettings) -> str:
    profile = hpc.custom_profiles.get(profile_name(hpc))
    return (profile and profile.default_account) or hpc.default_account


def discover(runner: RunnerSettings) -> tuple[Partition, ...]:
    question = [runner.slurm.sinfo_cmd, "--noheader", "--exact", f"--format={_SINFO_FORMAT}"]
    environment = {k: v for k, v in os.environ.items() if not k.startswith("SINFO_")}
    return parse_sinfo(call(question, environment, runner.command_timeout).checked())


def parse_sinfo(listing: str) -> tuple[Partition, ...]:
    """One entry for each kind of node in each partition that is up."""
    totals: dict[Partition, int] = {}
    for row in _SINFO_ROW.finditer(listing):
        gpu_type = _GPU_TYPE.search(row["gres"])
        kind = Partition(
            name=row["name"],
            cpus_per_node=int(row["cpus"]),
            memory_mb=int(row["memory"]),
            max_walltime_secs=_slurm_seconds(row["limit"]),
            gpus_per_node=gpus_in_gres(row["gres"]),
            gpu_type=gpu_type[1] if gpu_type else "",
            max_nodes=int(row["most"]) or None if row["most"].isdecimal() else None,
            is_default=bool(row["default"]),
            shared=row["sharing"] != "EXCLUSIVE",
        )
        totals[kind] = totals.get(kind, 0) + int(row["nodes"])
    return tuple(replace(kind, total_nodes=total) for kind, total in totals.items() if total)


def holds(partition: Partition, shape: Shape) -> bool:
    most_nodes = partition.max_nodes or partition.total_nodes or shape.num_nodes
    return (
        shape.num_cpus <= partition.cpus_per_node
        and shape.memory_mib <= partition.memory_mb
        and shape.num_gpus <= partition.gpus_per_node
        and shape.num_nodes <= min(most_nodes, partition.total_nodes or most_nodes)
        and shape.runtime_seconds <= (partition.max_walltime_secs or shape.runtime_seconds)
    )


def choose(partitions: Iterable[Partition], shape: Shape, preferred: str = "") -> Partition | None:
    """The most ordinary kind of node that holds a job."""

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


def _slurm_seconds(text: str) -> int | None:
    """sinfo writes `[[days-]hours:]minutes:seconds`, or a word if there is no limit."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", text)
    if not match:
        return None
    parts = zip(match.groups("0"), (86_400, 3600, 60, 1), strict=True)
    return sum(int(part) * weight for part, weight in parts) or None
