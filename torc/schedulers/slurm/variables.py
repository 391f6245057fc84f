"""Sets the variables from which a job's own `srun` or `mpirun` learns what it may use."""

import re
from collections.abc import Mapping

from torc.model.resources import Shape
from torc.schedulers.current import positive

SRUN_FAILURE_CODE = 213
"""What the srun around a job exits with if it fails itself, so that the job never began."""

_SAVED = "TORC_SLURM_TASKS"
_STATED = "NTASKS|NPROCS|NTASKS_PER_[A-Z]+|CPUS_PER_TASK|TRES_PER_TASK"
# These describe the runner's own task. A job's srun or mpirun would take them as its request.
_OF_THE_RUNNERS_TASK = re.compile(
    rf"SLURM_({_STATED}|CPU_BIND.*|MEM_BIND.*|STEP.*|SRUN_COMM_.*|DISTRIBUTION|OVERLAP"
    rf"|KILL_BAD_EXIT|WAIT|MPI_TYPE|LAUNCH_NODE_IPADDR)|PMIX?_.*|{_SAVED}"
)
# srun refuses some of these beside its own options: Slurm 26.05, --gpus-per-node beside --gres.
_OF_THE_ALLOCATION = re.compile(
    rf"SLURM_({_STATED}|GPUS|GPUS_PER_.*|GPU_BIND|GRES|CPUS_PER_GPU|MEM_PER_.*)"
)
_OF_QUERIES = re.compile(r"SQUEUE_.*|SCONTROL_.*|SLURM_CLUSTERS")
# Open MPI, 4 and then 5, is told to count the slots of this machine, and not of the allocation.
_LOCAL_MPI = dict.fromkeys(
    ("OMPI_MCA_ras", "OMPI_MCA_plm", "PRTE_MCA_ras", "PRTE_MCA_plm"), "^slurm"
)


def saving_lines(*, has_stated_tasks: bool) -> list[str]:
    """Return the lines of a batch script that keep its tasks for the jobs, as sbatch set them."""
    names = f"TASKS_PER_NODE|{_STATED}" if has_stated_tasks else "TASKS_PER_NODE"
    return [
        f"""export {_SAVED}="$(env | grep -E '^SLURM_({names})=')\"""",
        # A runner on each node must have all of that node's CPUs, and not one task's.
        "unset SLURM_CPUS_PER_TASK SLURM_TRES_PER_TASK",
    ]


def without_the_runners_task(environment: Mapping[str, str]) -> dict[str, str]:
    """Return a runner's environment as a plain batch script would have it."""
    saved = (line.partition("=") for line in environment.get(_SAVED, "").splitlines())
    kept = {k: v for k, v in environment.items() if not _OF_THE_RUNNERS_TASK.fullmatch(k)}
    return kept | {name: value for name, _, value in saved}


def for_queries(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the environment in which a runner asks about its own allocation."""
    own = {k: v for k, v in environment.items() if not _OF_QUERIES.fullmatch(k)}
    prepare_for_step(own)
    return own | {"SLURM_TIME_FORMAT": "%s"}


def prepare_for_step(env: dict[str, str]) -> None:
    """Change the environment of a job that torc starts with srun."""
    for name in [name for name in env if _OF_THE_ALLOCATION.fullmatch(name)]:
        del env[name]
    env |= _LOCAL_MPI | {"SLURM_EXIT_ERROR": str(SRUN_FAILURE_CODE)}


def narrow_to_share(env: dict[str, str], shape: Shape) -> None:
    """Give a job of one node its own CPUs as MPI slots, and its own memory for its steps."""
    env |= _LOCAL_MPI | {"SLURM_TASKS_PER_NODE": str(shape.num_cpus)}
    if node := env.get("SLURMD_NODENAME"):
        env["SLURM_NODELIST"] = node
    if shape.memory_mib > 1 and not {"SLURM_MEM_PER_CPU", "SLURM_MEM_PER_GPU"} & env.keys():
        env["SLURM_MEM_PER_NODE"] = str(shape.memory_mib)


def narrow_to_nodes(env: dict[str, str], shape: Shape, names: tuple[str, ...]) -> None:
    """Give a job of several nodes those nodes, each with the user's tasks or else its CPUs."""
    count, stated = len(names), positive(env, "SLURM_NTASKS_PER_NODE")
    has_all = count == positive(env, "SLURM_JOB_NUM_NODES")
    if not count or (has_all and "SLURM_NTASKS" in env):
        return
    env["SLURM_TASKS_PER_NODE"] = f"{stated or shape.num_cpus}(x{count})"
    env |= dict.fromkeys(("SLURM_NODELIST", "SLURM_JOB_NODELIST"), ",".join(names))
    env |= dict.fromkeys(("SLURM_NNODES", "SLURM_JOB_NUM_NODES"), str(count))
    if "SLURM_NTASKS" in env:
        tasks = (stated or shape.num_cpus) * count
        env |= dict.fromkeys(("SLURM_NTASKS", "SLURM_NPROCS"), str(tasks))
