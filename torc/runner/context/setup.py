"""Runs setup commands, and returns the environment that they leave."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from torc.model.errors import TorcError
from torc.runner.processes.direct_start import default_shell

_DUMP = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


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
