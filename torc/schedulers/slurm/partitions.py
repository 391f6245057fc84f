"""Works out, from `sinfo` and `scontrol`, how much of each node an allocation may have."""

import re
from collections import Counter

from msgspec.structs import replace

from torc.model.units import gpus_in_gres
from torc.schedulers.slurm.scontrol import records, threads_per_core
from torc.settings.cluster import Partition

SINFO_FORMAT = "%N|%P|%a|%c|%m|%l|%h|%s|%G"
_SINFO_ROW = re.compile(
    r"^(?P<node>[^|\s]+)\|(?P<name>[^|\s*]+)(?P<default>\*?)\|up\|(?P<cpus>[1-9]\d*)\+?\|"
    r"(?P<memory>[1-9]\d*)\+?\|(?P<limit>[^|]*)\|(?P<sharing>[^|]*)\|"
    r"(?:(?P<least>\d+)-)?(?P<most>[^|]*)\|(?P<gres>.*)$",
    re.MULTILINE,
)
_GPU_TYPE = re.compile(r"(?:^|,)gpu:([^:,(]+):")
_CLUSTER_LIMIT = re.compile(r"^(MaxMemPer(?:Node|CPU))\s*=\s*(\d+)", re.MULTILINE)

_ANY = 10**12

_Fields = dict[str, str]


def parse_partitions(
    sinfo: str, nodes: str = "", partitions: str = "", config: str = ""
) -> tuple[Partition, ...]:
    """Return one entry for each kind of node in each partition that is up.

    `sinfo` has a row for each node. The others are what `scontrol show` prints, if it could.
    """
    by_node, by_partition = records(nodes, "NodeName"), records(partitions, "PartitionName")
    cluster_limits = dict(_CLUSTER_LIMIT.findall(config))
    rows = list(_SINFO_ROW.finditer(sinfo))
    places = {row["node"]: at for at, row in enumerate(rows)}
    # sinfo lists a node's partitions in another order from one call to the next.
    rows.sort(key=lambda row: (places[row["node"]], row["name"]))
    totals = Counter(
        _kind(row, by_node.get(row["node"], {}), by_partition.get(row["name"], {}), cluster_limits)
        for row in rows
    )
    return tuple(replace(kind, total_nodes=total) for kind, total in totals.items())


def _kind(row: re.Match[str], node: _Fields, partition: _Fields, cluster: _Fields) -> Partition:
    sockets = _number(node, "Sockets")
    cpus = min(
        _unreserved_cpus(int(row["cpus"]), node),
        _number(partition, "MaxCPUsPerNode") or _ANY,
        _number(partition, "MaxCPUsPerSocket") * sockets or _ANY,
    )
    memory = max(int(row["memory"]) - _number(node, "MemSpecLimit"), 1)
    # A partition's limit on memory replaces the cluster's.
    memory_cap = _memory_cap(partition, cpus) or _memory_cap(cluster, cpus) or _ANY
    gpu_type = _GPU_TYPE.search(row["gres"])
    # From 26.05 on, sinfo says NO of a partition that gives whole nodes, and scontrol says this.
    is_exclusive = row["sharing"] == "EXCLUSIVE" or partition.get("Exclusive") in ("NODE", "TOPO")
    return Partition(
        name=row["name"],
        cpus_per_node=cpus,
        memory_mb=min(memory, memory_cap),
        # Slurm checks a request for all memory against the node's, with the system's share.
        memory_is_capped=memory_cap < int(row["memory"]),
        max_walltime_secs=_seconds(row["limit"]),
        gpus_per_node=gpus_in_gres(row["gres"]),
        gpu_type=gpu_type[1] if gpu_type else "",
        min_nodes=max(int(row["least"] or (row["most"].isdecimal() and row["most"]) or 1), 1),
        max_nodes=int(row["most"]) or None if row["most"].isdecimal() else None,
        is_default=bool(row["default"]),
        shared=not is_exclusive,
        requires_explicit_request="YES" in (partition.get("ReqResv"), partition.get("RootOnly")),
    )


def _unreserved_cpus(total: int, node: _Fields) -> int:
    """Slurm before 22.05 does not say how many CPUs are left beside the system's cores."""
    reserved = _number(node, "CoreSpecCount") * threads_per_core(node)
    return _number(node, "CPUEfctv") or max(total - reserved, 1)


def _memory_cap(limits: _Fields, cpus: int) -> int:
    return _number(limits, "MaxMemPerNode") or _number(limits, "MaxMemPerCPU") * cpus


def _number(fields: _Fields, name: str) -> int:
    text = fields.get(name, "")
    return int(text) if text.isdecimal() else 0


def _seconds(text: str) -> int | None:
    """sinfo writes `[[days-]hours:]minutes:seconds`, or a word if there is no limit."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", text)
    if not match:
        return None
    parts = zip(match.groups("0"), (86_400, 3600, 60, 1), strict=True)
    return sum(int(part) * weight for part, weight in parts) or None
