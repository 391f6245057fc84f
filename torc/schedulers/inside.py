"""What a runner can learn about the allocation around it, and how it starts job steps there."""

import os
import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from torc.model.attempts import Claim
from torc.model.resources import DEFAULT_REQUIREMENT
from torc.model.workflow import ExecutionConfig
from torc.schedulers.shell import SchedulerError, call

END_TIME_TIMEOUT = 20

# These describe the runner's own task. A job's srun or mpirun would take them as its request.
RUNNER_TASK_VARIABLE = re.compile(
    r"SLURM_(CPU_BIND.*|MEM_BIND.*|STEP.*|SRUN_COMM_.*|N(TASKS|PROCS).*|DISTRIBUTION|OVERLAP"
    r"|CPUS_PER_TASK|TRES_PER_TASK|KILL_BAD_EXIT|WAIT|MPI_TYPE|LAUNCH_NODE_IPADDR)|PMIX?_.*"
)


class Surroundings(NamedTuple):
    """An allocation, as seen from inside. Amounts are per node; None is unknown."""

    kind: Literal["slurm", "lsf"]
    id: str
    node: str
    num_cpus: int | None
    memory_mib: int | None
    gpu_ids: tuple[str, ...]
    num_nodes: int
    """The nodes that this runner serves: 1 if every node has a runner of its own."""
    end_time: float | None
    """Seconds since the epoch."""
    shares_allocation: bool = False


def detect(environment: Mapping[str, str] = os.environ) -> Surroundings | None:
    """The allocation that this process runs in, if any."""
    if environment.get("SLURM_JOB_ID"):
        return _slurm(environment)
    if environment.get("LSB_JOBID"):
        return _lsf(environment)
    return None


def own_id(environment: Mapping[str, str] = os.environ) -> str | None:
    """The id of the allocation around this process, without a call to the scheduler."""
    return environment.get("SLURM_JOB_ID") or environment.get("LSB_JOBID")


def _slurm(environment: Mapping[str, str]) -> Surroundings:
    cpus = _number(environment, "SLURM_CPUS_ON_NODE")
    memory = _number(environment, "SLURM_MEM_PER_NODE")
    if not memory and cpus and (per_cpu := _number(environment, "SLURM_MEM_PER_CPU")):
        memory = per_cpu * cpus
    one_of_many = (_number(environment, "SLURM_STEP_NUM_TASKS") or 1) > 1
    if one_of_many:
        cpus = _number(environment, "SLURM_CPUS_PER_TASK") or cpus
    return Surroundings(
        kind="slurm",
        id=environment["SLURM_JOB_ID"],
        node=environment.get("SLURMD_NODENAME", ""),
        num_cpus=cpus,
        memory_mib=memory,
        gpu_ids=_gpu_ids(environment, _number(environment, "SLURM_GPUS_ON_NODE") or 0),
        num_nodes=1 if one_of_many else _number(environment, "SLURM_JOB_NUM_NODES") or 1,
        end_time=_number(environment, "SLURM_JOB_END_TIME") or _ask_end_time(environment),
        shares_allocation=one_of_many,
    )


def _ask_end_time(environment: Mapping[str, str]) -> int | None:
    """Slurm before 23.02 puts the end time in no variable."""
    question = ["squeue", "--noheader", f"--jobs={environment['SLURM_JOB_ID']}", "--format=%e %l"]
    try:
        answer = call(question, {**environment, "SLURM_TIME_FORMAT": "%s"}, END_TIME_TIMEOUT).out
    except SchedulerError:
        return None
    limited = re.match(r"(\d+) \d", answer)
    return int(limited[1]) if limited else None


def _lsf(environment: Mapping[str, str]) -> Surroundings:
    """LSF tells a job neither its memory nor its end. Scripts from torc pass both as flags."""
    first_host = re.match(r"\s*(\S+) (\d+)", environment.get("LSB_MCPU_HOSTS", ""))
    return Surroundings(
        kind="lsf",
        id=environment["LSB_JOBID"],
        node=first_host[1] if first_host else "",
        num_cpus=int(first_host[2]) if first_host else _number(environment, "LSB_DJOB_NUMPROC"),
        memory_mib=None,
        gpu_ids=_gpu_ids(environment, 0),
        num_nodes=1,
        end_time=None,
    )


def _number(environment: Mapping[str, str], name: str) -> int | None:
    text = environment.get(name, "")
    return int(text) or None if text.isdecimal() else None


def _gpu_ids(environment: Mapping[str, str], count: int) -> tuple[str, ...]:
    for name in ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"):
        if (devices := environment.get(name)) and devices not in ("NoDevFiles", "-1"):
            return tuple(devices.split(","))
    return tuple(map(str, range(count)))


def job_environment(environment: Mapping[str, str]) -> dict[str, str]:
    """A runner's environment as its jobs should inherit it in an allocation."""
    return {
        name: value
        for name, value in environment.items()
        if not RUNNER_TASK_VARIABLE.fullmatch(name)
    }


def uses_steps(config: ExecutionConfig, around: Surroundings | None) -> bool:
    """Whether each job gets an srun step of its own, and so can run on any of the nodes."""
    return config.mode != "direct" and around is not None and around.kind == "slurm"


def srun_prefix(
    around: Surroundings, claim: Claim, config: ExecutionConfig, seconds_left: float | None
) -> list[str]:
    """The words to put before a job's command line to make it a step.

    A job of several nodes gets none: its command runs once, and starts its own steps.
    """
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
        f"--jobid={around.id}",
        f"--job-name={name}",
        "--nodes=1",
        "--ntasks=1",
        "--exact",
        f"--cpus-per-task={needs.num_cpus}",
        f"--mem={memory}",
        f"--gres=gpu:{needs.num_gpus}" if needs.num_gpus else "--gres=none",
        "--export=ALL",
    ]
    if around.shares_allocation:
        words.append(f"--nodelist={around.node}")
    if not config.enable_cpu_bind:
        words.append("--cpu-bind=none")
    if config.srun_termination_signal and seconds_left is not None:
        words.append(f"--time={max(1, int(seconds_left // 60))}")
        words.append(f"--signal={config.srun_termination_signal}")
    return words
