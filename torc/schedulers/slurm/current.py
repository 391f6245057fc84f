"""Describes the Slurm allocation that a runner is in, and starts job steps there."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from torc.model.attempts import Claim
from torc.model.resources import Shape
from torc.model.workflow import ExecutionConfig
from torc.schedulers.commands import call
from torc.schedulers.current import CurrentAllocation, Diagnosis, positive
from torc.schedulers.errors import SchedulerError
from torc.schedulers.slurm import nodes, variables
from torc.schedulers.slurm.nodes import Node
from torc.schedulers.slurm.scontrol import expand_counts, expand_hosts, records, threads_per_core

_QUERY_TIMEOUT = 20
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
_NODE_MEMORY = re.compile(r"\sNodes=(\S+) CPU_IDs=\S+ Mem=(\d+)")
_OUT_OF_MEMORY = re.compile(r"^srun: error: \S+: tasks? \S+: Out Of Memory$", re.MULTILINE)


@dataclass(frozen=True)
class SlurmAllocation(CurrentAllocation):
    """A Slurm job, as seen from its batch script or from one of its tasks."""

    environment: Mapping[str, str] = field(default_factory=dict)
    is_one_of_many: bool = False
    """Whether other runners share the allocation, each as a task of one step."""
    nodes: list[Node] = field(default_factory=list)
    """Those that this runner serves, if it has to choose among them."""

    @classmethod
    def of(cls, environment: Mapping[str, str]) -> Self:
        """Read the allocation from Slurm's variables."""
        cpus = positive(environment, "SLURM_CPUS_ON_NODE")
        memory = positive(environment, "SLURM_MEM_PER_NODE")
        if not memory and cpus and (per_cpu := positive(environment, "SLURM_MEM_PER_CPU")):
            memory = per_cpu * cpus
        is_one_of_many = (positive(environment, "SLURM_STEP_NUM_TASKS") or 1) > 1
        if is_one_of_many:
            cpus = positive(environment, "SLURM_CPUS_PER_TASK") or cpus
        return cls(
            kind="slurm",
            id=environment["SLURM_JOB_ID"],
            num_cpus=cpus,
            memory_mib=memory,
            gpu_ids=_gpu_ids(environment),
            num_nodes=1 if is_one_of_many else positive(environment, "SLURM_JOB_NUM_NODES") or 1,
            node_index=positive(environment, "SLURM_NODEID") or 0,
            environment=environment,
            is_one_of_many=is_one_of_many,
        )

    def measured(self, config: ExecutionConfig) -> Self:
        """Complete the allocation from `scontrol`, since no variable tells all of it."""
        hostlist, uses_steps = self.environment.get("SLURM_JOB_NODELIST"), self.uses_steps(config)
        if not hostlist or (self.memory_mib and self.num_nodes == 1 and not uses_steps):
            return self
        granted = _NODE_MEMORY.findall(self._ask("scontrol", "--details", "show", "job", self.id))
        memory = {name: int(mib) for names, mib in granted for name in expand_hosts(names)}
        counts = expand_counts(self.environment.get("SLURM_JOB_CPUS_PER_NODE", ""))
        cpus = dict(zip(expand_hosts(hostlist), counts, strict=False))
        own = self.environment.get("SLURMD_NODENAME", "")
        if self.is_one_of_many:
            hostlist, cpus = own, {own: self.num_cpus or 1}
        shown = self._ask("scontrol", "--oneliner", "show", "node", hostlist) if uses_steps else ""
        details = records(shown, "NodeName")
        served = [
            self._node(name, count, memory.get(name), details.get(name, {}))
            for name, count in cpus.items()
        ]
        found = replace(self, memory_mib=self.memory_mib or memory.get(own) or None, nodes=served)
        if not (uses_steps and served):
            return found
        # A job may be put on any of the nodes, so the smallest one counts.
        least = min(node.memory_mib for node in served)
        return replace(
            found,
            num_cpus=min(node.cores * node.cpus_per_core for node in served),
            memory_mib=None if least == math.inf else int(least),
        )

    def end_time(self, *, ask: bool = False) -> float | None:
        """The variable exists from Slurm 23.02 on, and does not follow a change of the limit."""
        if not ask and (known := positive(self.environment, "SLURM_JOB_END_TIME")):
            return known
        answer = self._ask("squeue", "--noheader", f"--jobs={self.id}", "--format=%e %l")
        if limited := re.match(r"(\d+) \d", answer):
            return int(limited[1])
        return math.inf if "UNLIMITED" in answer else None

    def job_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        return variables.without_the_runners_task(environment)

    def uses_steps(self, config: ExecutionConfig) -> bool:
        return config.mode != "direct"

    def reserve(self, shape: Shape, config: ExecutionConfig) -> tuple[str, ...] | None:
        if not self.nodes or (shape.num_nodes == 1 and not self.uses_steps(config)):
            return ()
        return nodes.reserve(self.nodes, shape)

    def release(self, shape: Shape, names: tuple[str, ...]) -> None:
        for node in self.nodes:
            if node.name in names:
                node.add(shape, -1)

    def narrow(
        self, env: dict[str, str], shape: Shape, names: tuple[str, ...], config: ExecutionConfig
    ) -> None:
        if shape.num_nodes > 1:
            variables.narrow_to_nodes(env, shape, names)
        elif self.uses_steps(config):
            variables.prepare_for_step(env)
        elif shape.runtime_seconds:
            variables.narrow_to_share(env, shape)

    def step_prefix(
        self, claim: Claim, names: tuple[str, ...], config: ExecutionConfig
    ) -> list[str]:
        """A job of several nodes gets no srun: its command runs once, and starts its own steps."""
        shape = claim.profile.shape
        if shape.num_nodes > 1:
            return []
        name = f"wf{claim.workflow_id}_j{claim.job_id}_r{claim.run_id}_a{claim.attempt_id}"
        signal = config.srun_termination_signal
        return [
            "srun",
            "--quiet",
            f"--jobid={self.id}",
            f"--job-name={name}",
            "--nodes=1",
            "--ntasks=1",
            "--exact",
            f"--cpus-per-task={shape.num_cpus}",
            # To srun, --mem=0 means all of the node's memory without holding any of it.
            f"--mem={shape.memory_mib}M" if shape.memory_mib > 1 else "--mem=0",
            f"--gres=gpu:{shape.num_gpus}" if shape.num_gpus else "--gres=none",
            "--export=ALL",
            *(f"--nodelist={node}" for node in names),
            *([] if config.enable_cpu_bind else ["--cpu-bind=none"]),
            *([f"--signal={signal}"] if signal else []),
        ]

    def diagnose(self, code: int, output: str) -> Diagnosis | None:
        """srun exits with 1 when a step runs out of memory, so its words have to tell."""
        if _OUT_OF_MEMORY.search(output):
            return "memory"
        if code == variables.SRUN_FAILURE_CODE and "srun: " not in output:
            # The job keeps no stderr, so srun is made to fail again.
            output = self._ask("srun", f"--jobid={self.id}", "-N1", "-n1", "--overlap", "true")
        return "used_up" if f"job {self.id}: Step limit reached" in output else None

    def _node(self, name: str, cpus: int, memory: int | None, details: dict[str, str]) -> Node:
        threads = threads_per_core(details)
        usable = min(positive(self.environment, "SLURM_THREADS_PER_CORE") or threads, threads)
        memory_mib = memory or self.memory_mib or math.inf
        return Node(name, math.ceil(cpus / threads), usable, memory_mib, len(self.gpu_ids or ()))

    def _ask(self, *command: str) -> str:
        """Return what a command printed, or nothing if it could not be run."""
        environment = variables.for_queries(self.environment)
        try:
            reply = call(command, environment, _QUERY_TIMEOUT)
        except SchedulerError:
            return ""
        return reply.out + reply.err


def _gpu_ids(environment: Mapping[str, str]) -> tuple[str, ...]:
    for name in _GPU_VARIABLES:
        if (devices := environment.get(name)) and devices not in ("NoDevFiles", "-1"):
            return tuple(devices.split(","))
    count = positive(environment, "SLURM_GPUS_ON_NODE") or 0
    named = environment.get("SLURM_STEP_GPUS") or environment.get("SLURM_JOB_GPUS")
    return tuple(named.split(",")[:count] if named else map(str, range(count)))
