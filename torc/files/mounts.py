"""Tells network file systems from local disks."""

import os
from functools import cache

_NETWORK_KINDS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "panfs", "weka", "fuse")


def is_on_network(path: str) -> bool:
    """Whether a path lies on a file system that other machines can mount."""
    return os.path.join(os.path.realpath(path), "").startswith(_network_mounts())


@cache
def _network_mounts() -> tuple[str, ...]:
    import psutil

    mounts = psutil.disk_partitions(all=True)
    return tuple(
        os.path.join(mount.mountpoint, "")
        for mount in mounts
        if mount.fstype.startswith(_NETWORK_KINDS)
    )
