"""Hands GPUs to jobs by id: whole devices, or shares of one."""

import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence

from torc.model.attempts import Claim
from torc.runner.host.gpu_variables import DEVICE_VARIABLES, NVIDIA, find_vendor
from torc.runner.processes.interface import HostFault


class GpuPool:
    """The GPUs that a runner may use, and which of them are free.

    The broker decides which jobs share a device, and gives their claims the same `gpu_group`.
    """

    def __init__(
        self, environ: Mapping[str, str], count: int | None, granted: Sequence[str] | None = None
    ) -> None:
        """Find the devices, cut or numbered up to `count` or to what a scheduler has `granted`."""
        if count is None and granted is not None:
            count = len(granted)
        self._vendor = find_vendor(environ)
        visible = self._vendor.visible(environ)
        if visible is None and granted:
            visible = list(granted)
        if visible is None or (count and not visible):
            visible = [str(n) for n in range(_installed_count() if count is None else count)]
        if count is not None and count > len(visible):
            # Asking for more than there are shares them, rather than using someone else's.
            visible = visible * count
        self.devices = visible[:count]
        self.size = len(self.devices)
        self._free = self.devices.copy()
        self._shared: dict[int, list[str]] = {}
        self._sharers: Counter[int] = Counter()
        self._hides = self.size > 0 or any(name in environ for name in DEVICE_VARIABLES)

    def take(self, claim: Claim) -> list[str]:
        """Reserve devices for a job."""
        group = claim.gpu_group
        if not group:
            return self._take_whole(claim.profile.shape.num_gpus)
        if group not in self._shared:
            self._shared[group] = self._take_whole(1)
        self._sharers[group] += 1
        return self._shared[group]

    def give_back(self, claim: Claim, devices: list[str]) -> None:
        """Free a job's devices. A shared one is free when the last of its jobs has ended."""
        if group := claim.gpu_group:
            self._sharers[group] -= 1
            if self._sharers[group]:
                return
            del self._shared[group]
        self._free += devices

    def show(self, env: dict[str, str], devices: Sequence[str]) -> None:
        """Change a job's environment so that it shows these devices and no others."""
        if self._hides:
            self._vendor.show(env, devices)

    def _take_whole(self, count: int) -> list[str]:
        if count > len(self._free):
            raise HostFault(f"a job needs {count} of its GPUs, and {len(self._free)} are free")
        taken, self._free = self._free[:count], self._free[count:]
        return taken


def _installed_count() -> int:
    if sys.platform != "win32" and not any(map(os.path.exists, NVIDIA.drivers)):
        return 0  # No driver, so save the import.
    import pynvml

    try:
        pynvml.nvmlInit()
        count: int = pynvml.nvmlDeviceGetCount()
        pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return 0
    return count
