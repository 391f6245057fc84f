"""Builds the environment that jobs inherit."""

import os
import shutil
import sys

from torc.model.resources import DEFAULT_REQUIREMENT, MIB, Requirement
from torc.runner.broker import http_url
from torc.runner.jobs import metrics_file, scratch

LINEAGE_VARIABLE = "TORC_ORCHESTRATOR_LINEAGE_ID"

# A runner may itself be some other runner's job.
_OF_AN_OUTER_JOB = (
    LINEAGE_VARIABLE,
    http_url.VARIABLE,
    metrics_file.VARIABLE,
    scratch.VARIABLE,
    "TORC_MEMORY_MB",
    "TORC_RETURN_CODE",
    "TORC_WORKFLOW_SUBMISSION_DIR",
)
OPENMP_VARIABLE = "OMP_NUM_THREADS"
_FOLLOWING_OPENMP = ("MKL", "OPENBLAS", "BLIS", "NUMEXPR")
"""These libraries obey OMP_NUM_THREADS unless their own variable is set."""
_MPI_SLOT_VARIABLES = ("OMPI_MCA_orte_set_default_slots", "PRTE_MCA_prte_set_default_slots")
"""How many ranks `mpirun` starts, in Open MPI 4 and 5."""
_OTHER_THREAD_VARIABLES = (
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "POLARS_MAX_THREADS",
)


def inheritable(env: dict[str, str]) -> dict[str, str]:
    """The part of the runner's environment that its jobs inherit."""
    kept = {name: value for name, value in env.items() if name not in _OF_AN_OUTER_JOB}
    # A bash that takes itself for the first of an SSH session reads ~/.bashrc.
    if sys.platform != "win32" and kept.get("SHLVL", "0") == "0":
        kept["SHLVL"] = "1"
    return kept


def with_resources(env: dict[str, str], needs: Requirement, *, sets_openmp: bool) -> dict[str, str]:
    """Add the variables that tell a job and its libraries how many CPUs and MiB it has.

    Thread counts that the user chose stay in force. `sets_openmp` says that the command sets one.
    """
    amounts = {"TORC_NUM_CPUS": str(needs.num_cpus)}
    if needs.memory_bytes > DEFAULT_REQUIREMENT.memory_bytes:
        amounts["TORC_MEMORY_MB"] = str(needs.memory_bytes // MIB)
    if needs == DEFAULT_REQUIREMENT:
        return env | amounts
    names = [OPENMP_VARIABLE, *_OTHER_THREAD_VARIABLES]
    if not (sets_openmp or OPENMP_VARIABLE in env):
        names += (f"{library}_NUM_THREADS" for library in _FOLLOWING_OPENMP)
    unbound = {}
    if needs.num_nodes == 1:
        names += _MPI_SLOT_VARIABLES
        if needs.num_cpus < (os.cpu_count() or 1):
            # Open MPI would bind the ranks of every job to the machine's first cores.
            unbound = {"OMPI_MCA_hwloc_base_binding_policy": "none"}
    return dict.fromkeys(names, str(needs.num_cpus)) | unbound | env | amounts


def with_torc_on_path(env: dict[str, str]) -> dict[str, str]:
    """Add torc's own folder to PATH, if jobs would not find `torc` and `pytorc` otherwise."""
    path = env.get("PATH") or os.defpath
    if shutil.which("pytorc", path=path):
        return env
    import sysconfig

    for folder in (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0]))):
        if shutil.which("pytorc", path=folder):
            return env | {"PATH": path + os.pathsep + folder}  # Last, so that it hides nothing.
    return env
