"""What a runner learns inside a Slurm allocation, and how it starts job steps there."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from torc.model.attempts import Claim
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.workflow import ExecutionConfig
from torc.schedulers.commands import call
from torc.schedulers.current import CurrentAllocation, positive
from torc.schedulers.errors import SchedulerError

_QUERY_TIMEOUT = 20

# These describe the runner's own task. A job's srun or mpirun would take them as its request.
_RUNNER_TASK_VARIABLE = re.compile(
    r"SLURM_(CPU_BIND.*|MEM_BIND.*|STEP.*|SRUN_COMM_.*|N(TASKS|PROCS).*|DISTRIBUTION|OVERLAP"
    r"|CPUS_PER_TASK|TRES_PER_TASK|KILL_BAD_EXIT|WAIT|MPI_TYPE|LAUNCH_NODE_IPADDR)|PMIX?_.*"
)
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")


@dataclass(frozen=True)
class SlurmAllocation(CurrentAllocation):
    """A Slurm job, as seen from its batch script or from one of its tasks."""

    environment: Mapping[str, str] = field(default_factory=dict)
    is_one_of_many: bool = False
    """Whether other runners share the allocation, each as a task of one step."""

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

    def end_time(self) -> float | None:
        """Slurm before 23.02 puts the end time in no variable, so squeue is asked."""
        if known := positive(self.environment, "SLURM_JOB_END_TIME"):
            return known
        question = ["squeue", "--noheader", f"--jobs={self.id}", "--format=%e %l"]
        try:
            reply = call(question, {**self.environment, "SLURM_TIME_FORMAT": "%s"}, _QUERY_TIMEOUT)
        except SchedulerError:
            return None
        limited = re.match(r"(\d+) \d", reply.out)
        return int(limited[1]) if limited else None

    def job_environment(self, environment: Mapping[str, str]) -> dict[str, str]:
        return {k: v for k, v in environment.items() if not _RUNNER_TASK_VARIABLE.fullmatch(k)}

    def uses_steps(self, config: ExecutionConfig) -> bool:
        return config.mode != "direct"

    def step_prefix(
        self, claim: Claim, config: ExecutionConfig, seconds_left: float | None
    ) -> list[str]:
        """A job of several nodes gets no srun: its command runs once, and starts its own steps."""
        needs = claim.profile.requirement
        if needs.num_nodes > 1:
            return []
        name = f"wf{claim.workflow_id}_j{claim.job_id}_r{claim.run_id}_a{claim.attempt_id}"
        # To srun, --mem=0 means all of the node's memory without holding any of it.
        is_undeclared = needs.memory_bytes <= DEFAULT_REQUIREMENT.memory_bytes
        memory = "0" if is_undeclared else f"{claim.profile.shape.memory_mib}M"
        words = [
            "srun",
            "--quiet",
            f"--jobid={self.id}",
            f"--job-name={name}",
            "--nodes=1",
            "--ntasks=1",
            "--exact",
            f"--cpus-per-task={needs.num_cpus}",
            f"--mem={memory}",
            f"--gres=gpu:{needs.num_gpus}" if needs.num_gpus else "--gres=none",
            "--export=ALL",
        ]
        if self.is_one_of_many:
            words.append(f"--nodelist={self.environment.get('SLURMD_NODENAME', '')}")
        if not config.enable_cpu_bind:
            words.append("--cpu-bind=none")
        if config.srun_termination_signal and seconds_left is not None:
            words.append(f"--time={max(1, int(seconds_left // 60))}")
            words.append(f"--signal={config.srun_termination_signal}")
        return words


def _gpu_ids(environment: Mapping[str, str]) -> tuple[str, ...]:
    for name in _GPU_VARIABLES:
        if (devices := environment.get(name)) and devices not in ("NoDevFiles", "-1"):
            return tuple(devices.split(","))
    count = positive(environment, "SLURM_GPUS_ON_NODE") or 0
    named = environment.get("SLURM_STEP_GPUS") or environment.get("SLURM_JOB_GPUS")
    return tuple(named.split(",")[:count] if named else map(str, range(count)))
