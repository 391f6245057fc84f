"""What a job needs and what a runner has."""

from msgspec.structs import replace

from torc.model.value import Value

MIB = 1024**2
GIB = 1024**3

Limits = tuple[tuple[str, int], ...]
"""Amounts of fleet-wide counted resources, such as licences, sorted by name."""


class Requirement(Value, frozen=True):
    """A named entry of `resource_requirements`. Amounts are per node."""

    name: str = "default"
    num_cpus: int = 1
    memory_bytes: int = MIB
    num_gpus: int = 0
    num_nodes: int = 1
    runtime_seconds: int = 60
    limits: Limits = ()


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
    num_nodes: int = 1
    runtime_seconds: int = 0
    """0 if none was declared."""
    scheduler: str = ""
    placement: str = ""
    limits: Limits = ()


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
