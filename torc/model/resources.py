"""Defines the resources that a job needs and that a runner has."""

import math

from msgspec.structs import replace

from torc.model.errors import InvalidInput
from torc.model.value import Value

MIB = 1024**2
GIB = 1024**3
_GPU_PARTS = 10_000

ASSUMED_RUNTIME_SECONDS = 3600
"""That of a requirement for which a spec gives no `runtime`."""

LAUNCHERS = frozenset(
    {"srun", "sbatch", "blaunch", "bsub", "ssh", "docker", "podman", "nerdctl", "kubectl"}
)
"""Programs whose work is done by processes that a runner did not start, and cannot measure."""

Limits = tuple[tuple[str, int], ...]
"""Amounts of fleet-wide counted resources, such as licences, sorted by name."""


class Requirement(Value, frozen=True):
    """A named entry of `resource_requirements`. Amounts are per node."""

    name: str = "default"
    num_cpus: int = 1
    memory_bytes: int = MIB
    num_gpus: int | float = 0
    """A whole number, or a fraction of one device."""
    num_nodes: int = 1
    runtime_seconds: int = 60
    limits: Limits = ()
    states_one_hour: bool = False
    """Whether its spec gave it a `runtime` of one hour, which it would also have without one."""


DEFAULT_REQUIREMENT = Requirement()
"""Declares nothing: its runtime always fits, and its memory is not enforced."""


class ResourceTag(Value, frozen=True):
    """A `std.ResourceTag`. None means that the field was not written."""

    cores: int | None = None
    memory_bytes: int | None = None
    queue: str | None = None
    walltime_seconds: int | None = None
    resource_class: str | None = None


class Shape(Value, frozen=True):
    """All that decides whether a job fits a runner. Jobs of one shape queue together."""

    num_cpus: int = 1
    memory_mib: int = 1
    num_gpus: int = 0
    """The devices that it uses, wholly or in part."""
    num_nodes: int = 1
    runtime_seconds: int = 0
    """0 if none was declared."""
    scheduler: str = ""
    placement: str = ""
    limits: Limits = ()
    gpu_share: int = 0
    """The ten-thousandths of its one device that it needs, or 0 if it needs whole devices."""

    @property
    def gpus(self) -> float:
        """The shape's GPUs, as a requirement states them."""
        return self.gpu_share / _GPU_PARTS or self.num_gpus

    @property
    def jobs_per_gpu(self) -> int:
        """How many such jobs fit on one device: two of 0.4, for example."""
        return _GPU_PARTS // self.gpu_share if self.gpu_share else 1


class Capacity(Value, frozen=True):
    """What a runner offers on each of its nodes. None is not checked."""

    num_cpus: int | None = None
    memory_mib: int | None = None
    num_gpus: int = 0
    num_nodes: int = 1
    max_parallel_jobs: int | None = None
    spreads: bool = False
    """Whether single-node jobs can run on every node (through srun), or only on the first."""

    @property
    def pooled(self) -> "Capacity":
        """The amounts that single-node jobs can take between them."""
        nodes = self.num_nodes if self.spreads else 1
        return replace(
            self,
            num_cpus=self.num_cpus and self.num_cpus * nodes,
            memory_mib=self.memory_mib and self.memory_mib * nodes,
            num_gpus=self.num_gpus * nodes,
        )


def checked_gpus(amount: float, what: str = "num_gpus") -> int | float:
    """Return a number of GPUs as it is stored: an int, or a fraction cut to four decimals."""
    if type(amount) in (int, float) and 0 <= amount < 2**31:
        if amount == int(amount):
            return int(amount)
        if 1 / _GPU_PARTS <= amount < 1:
            return min(int(round(amount * _GPU_PARTS, 6)), _GPU_PARTS - 1) / _GPU_PARTS
    raise InvalidInput(
        f"{what} must be a whole number of at least 0, or a fraction of one GPU from 0.0001 up, "
        f"not {amount!r}"
    )


def split_gpus(amount: float) -> tuple[int, int]:
    """Return the `num_gpus` and `gpu_share` of a Shape, given a requirement's GPUs."""
    return math.ceil(amount), round(amount % 1 * _GPU_PARTS)
