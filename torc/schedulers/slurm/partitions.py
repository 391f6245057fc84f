"""Learns from `sinfo` what a Slurm cluster's nodes are like."""

import re

from msgspec.structs import replace

from torc.model.units import gpus_in_gres
from torc.settings.cluster import Partition

SINFO_FORMAT = "%P|%a|%c|%m|%l|%D|%h|%s|%G"
_SINFO_ROW = re.compile(
    r"^(?P<name>[^|\s*]+)(?P<default>\*?)\|up\|(?P<cpus>[1-9]\d*)\+?\|(?P<memory>[1-9]\d*)\+?\|"
    r"(?P<limit>[^|]*)\|(?P<nodes>\d+)\|(?P<sharing>[^|]*)\|(?:\d+-)?(?P<most>[^|]*)\|(?P<gres>.*)$",
    re.MULTILINE,
)
_GPU_TYPE = re.compile(r"(?:^|,)gpu:([^:,(]+):")


def parse_sinfo(listing: str) -> tuple[Partition, ...]:
    """Return one entry for each kind of node in each partition that is up."""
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


def _slurm_seconds(text: str) -> int | None:
    """sinfo writes `[[days-]hours:]minutes:seconds`, or a word if there is no limit."""
    match = re.fullmatch(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d+)", text)
    if not match:
        return None
    parts = zip(match.groups("0"), (86_400, 3600, 60, 1), strict=True)
    return sum(int(part) * weight for part, weight in parts) or None
