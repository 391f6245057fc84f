"""The environment that jobs inherit."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from torc.model.errors import TorcError
from torc.runner.processes.direct_start import default_shell

LINEAGE_VARIABLE = "TORC_ORCHESTRATOR_LINEAGE_ID"

# A runner may itself be some other runner's job.
_OF_AN_OUTER_JOB = (LINEAGE_VARIABLE, "TORC_RETURN_CODE", "TORC_WORKFLOW_SUBMISSION_DIR")
_DUMP = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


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


def after_setup(commands: Sequence[str], env: dict[str, str]) -> dict[str, str]:
    """Run the commands in one shell, and return the environment that they leave."""
    if not commands:
        return env
    with tempfile.TemporaryDirectory() as folder:
        saved = os.path.join(folder, "environment.json")
        dump = [sys.executable, "-I", "-S", "-c", _DUMP, saved]
        if sys.platform == "win32":
            line = " && ".join([*commands, subprocess.list2cmdline(dump)])
            words: str | list[str] = f'cmd /D /S /C "{line}"'
        else:
            steps = [f"eval {shlex.quote(command)} || exit" for command in commands]
            words = [default_shell(), "-c", "\n".join([*steps, shlex.join(dump)])]
        done = subprocess.run(
            words,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=(output := tempfile.TemporaryFile(dir=folder)),  # noqa: SIM115
            stderr=subprocess.STDOUT,
        )
        with output:
            if not os.path.exists(saved):
                output.seek(0)
                said = output.read().decode(errors="replace").strip()[-1000:]
                raise TorcError(
                    f"the runner's setup ended early, with exit code {done.returncode}: "
                    + (said or f"no output from {'; '.join(commands)!r}")
                )
        with open(saved) as file:
            return dict(json.load(file))
