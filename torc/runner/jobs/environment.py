"""The environment that jobs inherit."""

import os
import shutil
import sys

LINEAGE_VARIABLE = "TORC_ORCHESTRATOR_LINEAGE_ID"

# A runner may itself be some other runner's job.
_OF_AN_OUTER_JOB = (LINEAGE_VARIABLE, "TORC_RETURN_CODE", "TORC_WORKFLOW_SUBMISSION_DIR")


def inheritable(env: dict[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in env.items() if name not in _OF_AN_OUTER_JOB}
    # A bash that takes itself for the first of an SSH session reads ~/.bashrc.
    if sys.platform != "win32" and kept.get("SHLVL", "0") == "0":
        kept["SHLVL"] = "1"
    return kept


def with_torc_on_path(env: dict[str, str]) -> dict[str, str]:
    """Jobs call `torc` and `pytorc`, also where no virtual environment was activated."""
    path = env.get("PATH") or os.defpath
    if shutil.which("pytorc", path=path):
        return env
    import sysconfig

    for folder in (sysconfig.get_path("scripts"), os.path.dirname(os.path.abspath(sys.argv[0]))):
        if shutil.which("pytorc", path=folder):
            return env | {"PATH": path + os.pathsep + folder}  # Last, so that it hides nothing.
    return env
