"""What a runner makes of the machine, and of the allocation that it may be in."""

import math
import os
import socket
import time
from dataclasses import dataclass

from msgspec.structs import replace

from torc.model.attempts import Claim, Offer
from torc.model.errors import InvalidInput
from torc.model.workflow import ExecutionConfig
from torc.runner.host.capacity import Amount, offered_capacity, usable_cpus, usable_memory_mib
from torc.runner.host.gpus import GpuPool
from torc.runner.jobs.deadlines import Margins, margins
from torc.runner.options import RunnerOptions
from torc.schedulers import inside

_LONGEST_OVERSTATEMENT_SECONDS = 120


@dataclass
class Host:
    offer: Offer
    description: str
    gpus: GpuPool
    margins: Margins
    config: ExecutionConfig
    around: inside.Surroundings | None
    overstates_until: float = math.inf
    """For its first moments a pilot offers its whole walltime, or a job whose runtime equals the
    walltime would never be claimed."""

    @property
    def uses_steps(self) -> bool:
        return self.offer.capacity.spreads

    def step_prefix(self, claim: Claim) -> list[str]:
        """The srun command that a job is to run under, or nothing."""
        if not (self.around and self.uses_steps):
            return []
        left = self.margins.kill_at - time.monotonic()
        return inside.srun_prefix(self.around, claim, self.config, _finite(left))

    def seconds_on_offer(self, options: RunnerOptions) -> float | None:
        """What the runner tells the broker when it joins."""
        walltime = options.walltime_seconds
        if walltime is None or options.time_limit_seconds or options.end_time:
            return self.seconds_for_jobs()
        moments = min(_LONGEST_OVERSTATEMENT_SECONDS, walltime / 10)
        self.overstates_until = time.monotonic() + moments
        return walltime + moments

    def seconds_for_jobs(self) -> float | None:
        return _finite(max(self.margins.signal_at - time.monotonic(), 0))


def survey(
    options: RunnerOptions, config: ExecutionConfig, env: dict[str, str], spent: float
) -> Host:
    """`config` is that of the runner's own workflow, or the default for a daemon.

    `spent` is the seconds of its time that the runner's setup has taken.
    """
    around = inside.detect()
    if options.pilot and around is None:
        raise InvalidInput("--pilot is for runners inside a Slurm or LSF allocation")
    gpu_count = options.num_gpus
    if gpu_count is None and around and around.kind == "slurm":
        gpu_count = len(around.gpu_ids)
    gpus = GpuPool(env, gpu_count)
    capacity, description = offered_capacity(options, *_found(options, around), gpus.size)
    if around:
        spreads = inside.uses_steps(config, around)
        capacity = replace(capacity, num_nodes=around.num_nodes, spreads=spreads)
        description += f" on each of {around.num_nodes} nodes" * (around.num_nodes > 1)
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
        allocation=around.id if around and options.pilot else None,
        kind=around.kind if around else "local",
        hostname=socket.gethostname(),
        pid=os.getpid(),
        output_dir=os.path.abspath(options.output_dir),
    )
    ending = margins(_seconds_left(options, around, spent), config)
    return Host(offer, description, gpus, ending, config, around)


def _found(options: RunnerOptions, around: inside.Surroundings | None) -> tuple[Amount, Amount]:
    cpus, memory = (around.num_cpus, around.memory_mib) if around else (None, None)
    # A pilot offers what was asked for, or the jobs that it was sized for might not fit.
    return (
        Amount(cpus, "allocation") if cpus and options.pilot else usable_cpus(cpus),
        Amount(memory, "allocation") if memory and options.pilot else usable_memory_mib(memory),
    )


def _seconds_left(
    options: RunnerOptions, around: inside.Surroundings | None, spent: float
) -> float | None:
    chosen = options.time_limit_seconds and options.time_limit_seconds - spent
    if options.end_time:
        chosen = options.end_time.timestamp() - time.time()
    granted = options.walltime_seconds and options.walltime_seconds - spent
    if around and around.end_time:
        granted = around.end_time - time.time()
    return min((left for left in (chosen, granted) if left is not None), default=None)


def _finite(seconds: float) -> float | None:
    return None if seconds == math.inf else seconds
