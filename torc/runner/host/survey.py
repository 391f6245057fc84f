"""Works out what a runner offers, from the machine and the allocation that it may be in."""

import logging
import math
import os
import socket
import time
from dataclasses import dataclass
from dataclasses import replace as replace_fields

from msgspec.structs import replace

from torc.model.attempts import Offer
from torc.model.errors import InvalidInput
from torc.model.workflow import ExecutionConfig
from torc.runner.host.capacity import Amount, offered_capacity, usable_cpus, usable_memory_mib
from torc.runner.host.cores import CorePool
from torc.runner.host.gpus import GpuPool
from torc.runner.jobs.deadlines import Margins, margins
from torc.runner.options import RunnerOptions
from torc.schedulers.current import CurrentAllocation
from torc.schedulers.registry import current_allocation

_LONGEST_OVERSTATEMENT_SECONDS = 120
_LEAST_EXTENSION_SECONDS = 10
_IDLE_NODES = (
    "Jobs of one node run only on the first of this allocation's %d nodes. To spread them, "
    "start a runner on each node, or set execution_config.mode to slurm"
)

log = logging.getLogger(__name__)


@dataclass
class Host:
    """What a runner has to offer, and until when."""

    offer: Offer
    description: str
    gpus: GpuPool
    margins: Margins
    config: ExecutionConfig
    allocation: CurrentAllocation | None
    end: float = math.inf
    """When its time is up, on the monotonic clock."""
    chosen_end: float = math.inf
    """The end that the user set, which no allocation can move."""
    cores: CorePool | None = None
    """The CPUs to pin jobs to, if the runner does that itself."""
    overstates_until: float = math.inf
    """For its first moments a pilot offers its whole walltime, or a job whose runtime equals the
    walltime would never be claimed."""

    @property
    def uses_steps(self) -> bool:
        """Whether the scheduler starts each job, on any of the allocation's nodes."""
        return self.offer.capacity.spreads

    def follow_end_time(self) -> bool:
        """Ask the scheduler for the allocation's end, and say whether the runner's has moved on."""
        end_time = self.allocation.end_time(ask=True) if self.allocation else None
        if end_time is None:
            return False
        left = min(end_time - time.time(), self.chosen_end - time.monotonic())
        later = margins(_finite(left), self.config)
        # Margins shrink with the time that is left, so only the end itself can be compared.
        is_later = time.monotonic() + left > self.end + _LEAST_EXTENSION_SECONDS
        if not is_later or time.monotonic() >= self.margins.signal_at:
            return False
        self.end = time.monotonic() + left
        self.margins.kill_at = max(self.margins.kill_at, later.kill_at)
        self.margins.signal_at = max(self.margins.signal_at, later.signal_at)
        return True

    def seconds_on_offer(self, options: RunnerOptions) -> float | None:
        """Return the time for jobs that the runner tells the broker when it joins."""
        walltime = options.walltime_seconds
        if walltime is None or options.time_limit_seconds or options.end_time:
            return self.seconds_for_jobs()
        moments = min(_LONGEST_OVERSTATEMENT_SECONDS, walltime / 10)
        self.overstates_until = time.monotonic() + moments
        return walltime + moments

    def seconds_for_jobs(self) -> float | None:
        """Return the time until jobs are stopped, or None if there is no end."""
        return _finite(max(self.margins.signal_at - time.monotonic(), 0))


def survey(
    options: RunnerOptions, config: ExecutionConfig, env: dict[str, str], spent: float
) -> Host:
    """Measure the machine and the allocation.

    `config` is that of the runner's own workflow, or the default for a daemon.
    `spent` is the seconds of its time that the runner's setup has taken.
    """
    allocation = current_allocation()
    if options.pilot and allocation is None:
        raise InvalidInput("--pilot is for runners inside a Slurm or LSF allocation, or the like")
    allocation = allocation and allocation.measured(config)
    options = _within_grant(options, allocation)
    gpus = GpuPool(env, options.num_gpus, allocation.gpu_ids if allocation else None)
    capacity, description = offered_capacity(options, *_found(options, allocation), gpus.size)
    if allocation:
        spreads = allocation.uses_steps(config)
        capacity = replace(capacity, num_nodes=allocation.num_nodes, spreads=spreads)
        description += f" on each of {allocation.num_nodes} nodes" * (allocation.num_nodes > 1)
        if allocation.num_nodes > 1 and not spreads:
            log.warning(_IDLE_NODES, allocation.num_nodes)
    served = f"workflow {options.workflow_id}" if options.workflow_id else "every workflow"
    labels = f" and labels {','.join(options.labels)!r}" if options.labels else ""
    description = f"{served} with {description}{labels}"
    offer = Offer(
        capacity=capacity,
        labels=options.labels,
        workflow_id=options.workflow_id,
        lease_seconds=None if options.pilot else options.lease_seconds,
        scheduler=options.scheduler,
        strict_scheduler=options.strict_scheduler,
        placement=options.placement,
        declared_only=options.declared_only,
        allocation=allocation.id if allocation and options.pilot else None,
        kind=allocation.kind if allocation else "ssh" if options.remote_folder else "local",
        hostname=socket.gethostname(),
        pid=os.getpid(),
        output_dir=os.path.abspath(options.output_dir),
    )
    chosen, granted = _seconds_left(options, allocation, spent)
    left, now = min(chosen, granted), time.monotonic()
    ending = margins(_finite(left), config)
    host = Host(offer, description, gpus, ending, config, allocation, now + left, now + chosen)
    if options.pin and host.uses_steps:
        host.config = replace(config, enable_cpu_bind=True)
    elif options.pin:
        host.cores = CorePool.for_capacity(capacity)
    return host


def _within_grant(options: RunnerOptions, allocation: CurrentAllocation | None) -> RunnerOptions:
    """Drop those of a pilot's flags that promise more than the scheduler has granted."""
    if not (allocation and options.pilot):
        return options
    if (options.num_cpus or 0) > (allocation.num_cpus or math.inf):
        options = replace_fields(options, num_cpus=allocation.num_cpus)
    if (options.memory_gb or 0) * 1024 > (memory := allocation.memory_mib or math.inf):
        options = replace_fields(options, memory_gb=memory / 1024)
    return options


def _found(options: RunnerOptions, allocation: CurrentAllocation | None) -> tuple[Amount, Amount]:
    cpus, memory = (allocation.num_cpus, allocation.memory_mib) if allocation else (None, None)
    # A pilot offers what it was granted, or the jobs that it was sized for might not fit.
    return (
        Amount(cpus, "allocation") if cpus and options.pilot else usable_cpus(cpus),
        Amount(memory, "allocation") if memory and options.pilot else usable_memory_mib(memory),
    )


def _seconds_left(
    options: RunnerOptions, allocation: CurrentAllocation | None, spent: float
) -> tuple[float, float]:
    """Return the seconds that the user allows, and those that the allocation has."""
    chosen = (options.time_limit_seconds or math.inf) - spent
    if options.end_time:
        chosen = options.end_time.timestamp() - time.time()
    granted = (options.walltime_seconds or math.inf) - spent
    if allocation and (end_time := allocation.end_time()):
        granted = end_time - time.time()
    return chosen, granted


def _finite(seconds: float) -> float | None:
    return None if seconds == math.inf else seconds
