"""Defines the `runner` and `hpc` sections of the settings."""

import re
from typing import Any, ClassVar, Literal

from msgspec.structs import force_setattr

from torc.model.units import parse_memory, parse_tag_walltime
from torc.settings.sections import Additive, Amount, Count, Seconds, Section


class ResourceDefaults(Section, frozen=True):
    """What a job gets where neither its tag nor its class says."""

    cores: Count = 1
    memory: str = "1G"
    walltime: str = "1:00"

    def __post_init__(self) -> None:
        parse_memory(self.memory, "MB")
        parse_tag_walltime(self.walltime)


class ResourceClass(Section, frozen=True):
    """A named size of worker. What is left out falls back to `defaults`."""

    cores: Count | None = None
    memory: str | None = None
    gpus: Amount = 0
    queue: str = ""
    resource_select: tuple[str, ...] = ()
    """LSF predicates."""
    constraints: tuple[str, ...] = ()
    """Slurm node features."""

    def __post_init__(self) -> None:
        if self.memory is not None:
            parse_memory(self.memory, "MB")


class PoolSettings(Section, frozen=True):
    """Limits on each pool of workers."""

    min_workers: Amount = 0
    max_workers: Count = 16
    idle_timeout: Seconds = 300
    launch_batch_size: Count = 4

    def __post_init__(self) -> None:
        if self.min_workers > self.max_workers:
            raise ValueError("min_workers cannot be more than max_workers")


class SchedulerSettings(Section, frozen=True):
    """The settings that every scheduler's back end has."""

    queue: str = ""
    project: str = ""


class LsfSettings(SchedulerSettings, frozen=True):
    """The `runner.lsf` section."""

    bsub_cmd: str = "bsub"
    bjobs_cmd: str = "bjobs"
    bkill_cmd: str = "bkill"
    resource_select: Additive = ()
    bsub_extra: Additive = ()
    memory_per: Literal["job", "slot"] = "job"
    """`slot` where the site multiplies a reservation by the number of slots."""
    reservation_suffix: Literal["", "/job", "/host"] = ""
    bare_memory_unit: Literal["", "KB", "MB", "GB"] = ""
    """The site's LSF_UNIT_FOR_LIMITS, for an LSF too old to take units after a number."""
    worker_dfm_path: str = "dfm"
    """Has no effect. It lets DV Flow's runner config load as it is."""


class SlurmSettings(SchedulerSettings, frozen=True):
    """The `runner.slurm` section."""

    ALIASES: ClassVar = {"partition": "queue", "account": "project"}

    sbatch_cmd: str = "sbatch"
    squeue_cmd: str = "squeue"
    scancel_cmd: str = "scancel"
    sinfo_cmd: str = "sinfo"
    scontrol_cmd: str = "scontrol"
    constraints: Additive = ()
    sbatch_extra: Additive = ()
    strict_scheduler_match: bool = False
    """Whether an allocation refuses jobs that name another scheduler."""


class SshSettings(Section, frozen=True):
    """The `runner.ssh` section."""

    ssh_cmd: str = "ssh"
    hosts: tuple[str, ...] = ()


class RunnerSettings(Section, frozen=True):
    """The `runner` section: where jobs run, and how the schedulers are called."""

    ALIASES: ClassVar = {"default": "type"}

    type: str = "local"
    """`local`, `ssh`, or the name of a scheduler's back end."""
    setup: Additive = ()
    """Shell commands that a runner runs once. Its jobs inherit their environment."""
    torc_cmd: str = ""
    """torc's path on compute nodes, if it is not the same as here."""
    query_interval: Seconds = 30
    """The least time between two questions to the scheduler."""
    command_timeout: Seconds = 60
    """How long a scheduler command may take."""
    defaults: ResourceDefaults = ResourceDefaults()
    resource_classes: dict[str, ResourceClass] = {}
    pool: PoolSettings = PoolSettings()
    lsf: LsfSettings = LsfSettings()
    slurm: SlurmSettings = SlurmSettings()
    ssh: SshSettings = SshSettings()
    schedulers: dict[str, dict[str, Any]] = {}
    """The sections of back ends from other packages, each of which checks its own."""

    def __post_init__(self) -> None:
        force_setattr(self, "type", self.type.lower())


class Partition(Section, frozen=True):
    """One kind of node in a Slurm partition or an LSF queue."""

    name: str
    cpus_per_node: Count
    memory_mb: Count
    max_walltime_secs: Count | None = None
    description: str = ""
    gpus_per_node: Amount = 0
    gpu_type: str = ""
    gpu_memory_gb: float | None = None
    max_nodes: Count | None = None
    """The most that one allocation can have."""
    total_nodes: Count | None = None
    is_default: bool = False
    shared: bool = False
    """Whether an allocation can have part of a node."""
    requires_explicit_request: bool = False
    min_nodes: Count = 1
    memory_is_capped: bool = False
    """Whether a node has more than `memory_mb`, so that a request for all of it would fail."""


class HpcProfile(Section, frozen=True):
    """A cluster's description, and how to tell that this host belongs to it."""

    display_name: str = ""
    description: str = ""
    detect_env_var: str = ""
    """`NAME=value`."""
    detect_hostname: str = ""
    """A regular expression."""
    default_account: str = ""
    charge_factor_cpu: float = 1
    charge_factor_gpu: float = 10
    partitions: tuple[Partition, ...] = ()

    def __post_init__(self) -> None:
        try:
            re.compile(self.detect_hostname)
        except re.error as error:
            raise ValueError(f"detect_hostname is not a regular expression: {error}") from None


class HpcSettings(Section, frozen=True):
    """The `hpc` section."""

    profile: str = ""
    """Empty means the one that is detected, else `slurm`, which asks the cluster."""
    default_account: str = ""
    max_allocations: Count = 50
    """The most that one workflow has at a time. Pools of workers have limits of their own."""
    custom_profiles: dict[str, HpcProfile] = {}
