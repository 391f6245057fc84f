"""Hands GPUs to jobs by id."""

import os
import sys
from collections.abc import Mapping, Sequence

from torc.runner.processes.interface import HostFault

DEVICE_VARIABLES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class GpuPool:
    """The GPUs that a runner may use, and which of them are free."""

    def __init__(
        self, environ: Mapping[str, str], count: int | None, granted: Sequence[str] | None = None
    ) -> None:
        """Find the devices, cut or numbered up to `count` or to what a scheduler has `granted`."""
        if count is None and granted is not None:
            count = len(granted)
        visible = _visible_devices(environ)
        if visible is None and granted:
            visible = list(granted)
        if visible is None or (count and not visible):
            visible = [str(n) for n in range(_installed_count() if count is None else count)]
        if count is not None and count > len(visible):
            # Asking for more than there are shares them, rather than using someone else's.
            visible = visible * count
        self.devices = visible[:count]
        self._free = self.devices.copy()
        self.size = len(self.devices)
        self._hides = self.size > 0 or any(name in environ for name in DEVICE_VARIABLES)
        self._uses_rocr = "ROCR_VISIBLE_DEVICES" in environ

    def take(self, count: int) -> list[str]:
        """Reserve devices for a job."""
        if count > len(self._free):
            raise HostFault(f"a job needs {count} of its GPUs, and {len(self._free)} are free")
        taken, self._free = self._free[:count], self._free[count:]
        return taken

    def give_back(self, devices: list[str]) -> None:
        """Free a job's devices."""
        self._free += devices

    def variables(self, devices: list[str]) -> dict[str, str]:
        """Return the environment that shows a job these devices and no others."""
        if not self._hides:
            return {}
        listed = ",".join(devices)
        variables = dict.fromkeys((*DEVICE_VARIABLES, "TORC_GPU_VISIBLE_DEVICES"), listed)
        # HIP counts within what ROCR leaves visible, so naming a device in both would hide it.
        if self._uses_rocr:
            renumbered = ",".join(map(str, range(len(devices))))
            variables["HIP_VISIBLE_DEVICES"] = renumbered
        elif os.path.exists("/dev/kfd"):
            del variables["ROCR_VISIBLE_DEVICES"]
        return variables


def _visible_devices(environ: Mapping[str, str]) -> list[str] | None:
    for name in ("ROCR_VISIBLE_DEVICES", *DEVICE_VARIABLES):
        if name in environ:
            devices = (device.strip() for device in environ[name].split(","))
            return [device for device in devices if device not in ("", "-1", "NoDevFiles")]
    return None


def _installed_count() -> int:
    if sys.platform != "win32" and not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))):
        return 0  # No driver, so save the import.
    import pynvml

    try:
        pynvml.nvmlInit()
        count: int = pynvml.nvmlDeviceGetCount()
        pynvml.nvmlShutdown()
    except pynvml.NVMLError:
        return 0
    return count
