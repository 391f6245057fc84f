"""Defines what torc asks a scheduler for."""

from typing import Literal

from msgspec import field

from torc.model.context import DEFAULT_OUTPUT_DIR
from torc.model.resources import Shape
from torc.model.value import Value
from torc.model.workflow import SlurmScheduler
from torc.settings.cluster import HpcSettings, RunnerSettings


class Request(Value, frozen=True):
    """One allocation. Amounts are per node, and None is unknown."""

    pool: str
    walltime_seconds: int
    nodes: int = 1
    cpus: int | None = None
    memory_mib: int | None = None
    """What its jobs may use."""
    gpus: int = 0
    cpu_request: Literal["exact", "whole", "unstated"] = "exact"
    reserved_mib: int | None = None
    """The memory to ask for. 0 is all that a node has; None leaves it to `scheduler`."""
    queue: str = ""
    account: str = ""
    predicates: tuple[str, ...] = ()
    scheduler: SlurmScheduler | None = None
    placement: str = ""
    worker_per_node: bool = False
    max_parallel_jobs: int | None = None
    horizon_seconds: float = 0
    """The time in which it was planned to get through its jobs. Its walltime may be longer."""
    is_persistent: bool = field(name="stays", default=False)
    """Whether its runner waits for later jobs however long it is idle."""

    min_cpus: int = 0
    """The CPUs that a whole node must have, where some nodes have too few."""
    undeclared: Literal["", "only", "never"] = ""
    """Whether it was planned only for jobs without a requirement, or must leave those to others."""

    def holds(self, shape: Shape) -> bool:
        """Say whether a job would fit it while it is new and empty."""
        return (
            shape.placement in ("", self.placement)
            and shape.num_cpus <= (self.cpus or shape.num_cpus)
            and shape.memory_mib <= (self.memory_mib or shape.memory_mib)
            and (shape.runtime_seconds > 0 or self.undeclared != "never")
            and shape.num_gpus <= self.gpus
            and shape.num_nodes <= self.nodes
            and shape.runtime_seconds <= self.walltime_seconds
        )


class Site(Value, frozen=True):
    """How a workflow reaches its cluster. Stored, so that any process can act for it."""

    kind: str
    """The name of the back end."""
    runner: RunnerSettings
    hpc: HpcSettings
    torc: tuple[str, ...] = ("torc",)
    workdir: str = "."
    output_dir: str = DEFAULT_OUTPUT_DIR
    config_file: str = ""
    max_parallel_jobs: int | None = None
    partition: str = ""
    """With `walltime_seconds`, the user's choice for whatever torc plans."""
    walltime_seconds: int | None = None
    pin: bool = False


class Placement(Value, frozen=True):
    """The kind of worker that a resource tag resolves to."""

    cores: int
    memory_mib: int
    gpus: int = 0
    queue: str = ""
    predicates: tuple[str, ...] = ()
