"""Reads and writes the variables that choose a process's GPUs, for the vendor that is present."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

_CUDA, _HIP, _ROCR = "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"
_OPENCL, _LEVEL_ZERO = "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"
DEVICE_VARIABLES = (_CUDA, _HIP, _ROCR, _OPENCL, _LEVEL_ZERO)
_NO_INTEL_DEVICE = "9999"
_NOT_DEVICES = ("", "-1", "NoDevFiles", "default", _NO_INTEL_DEVICE)


class Vendor(NamedTuple):
    """The variables of one maker's GPUs, which all get the same value."""

    variables: tuple[str, ...]
    none: str
    """The value that hides every device."""
    drivers: tuple[str, ...]
    """Paths of which one exists where its driver is loaded."""

    def show(self, env: dict[str, str], devices: Sequence[str]) -> None:
        """Change an environment so that it shows these devices and no others."""
        # Slurm sets every vendor's variables by default, and vLLM and verl refuse such a mix.
        for name in DEVICE_VARIABLES:
            if _listed(env, name):
                del env[name]
        env |= dict.fromkeys(self.variables, ",".join(devices) or self.none)
        env["TORC_GPU_VISIBLE_DEVICES"] = ",".join(devices)

    def visible(self, environ: Mapping[str, str]) -> list[str] | None:
        """Return the devices that an environment shows, or None if it does not narrow them."""
        named = [name for name in self.variables if name in environ]
        if not named:
            return None
        devices = next(filter(None, (_listed(environ, name) for name in named)), [])
        inner = _listed(environ, _HIP) or _listed(environ, _CUDA)
        if self is ROCR and inner and inner != devices:
            # HIP counts within what ROCR leaves. An equal list is Slurm's copy of that one.
            by_position = {str(position): device for position, device in enumerate(devices)}
            return [by_position[each] for each in inner if each in by_position] or devices
        return devices


# An empty value hides nothing from HIP, from Level Zero, or on Windows.
NVIDIA = Vendor(
    (_CUDA,),
    "-1" if sys.platform == "win32" else "",
    ("/dev/nvidiactl", "/proc/driver/nvidia", "/dev/dxg"),
)
ROCR = Vendor((_ROCR,), "", ("/dev/kfd",))
"""AMD's GPUs, where the runner was given its own by ROCR's numbers, which may not be HIP's."""
HIP = Vendor((_HIP, _CUDA, _OPENCL), "-1", ("/dev/kfd",))
INTEL = Vendor((_LEVEL_ZERO,), _NO_INTEL_DEVICE, ("/sys/module/i915", "/sys/module/xe"))


def find_vendor(
    environ: Mapping[str, str], exists: Callable[[str], bool] = os.path.exists
) -> Vendor:
    """Choose the vendor by the variables that list devices, and by the drivers that are loaded."""
    vendors = (NVIDIA, ROCR, HIP, INTEL)
    named = [one for one in vendors if any(_listed(environ, name) for name in one.variables)]
    candidates = named or [NVIDIA, ROCR if _ROCR in environ else HIP, INTEL]
    return next((one for one in candidates if any(map(exists, one.drivers))), candidates[0])


def _listed(environ: Mapping[str, str], name: str) -> list[str]:
    devices = (device.strip() for device in environ.get(name, "").split(","))
    return [device for device in devices if device not in _NOT_DEVICES]
