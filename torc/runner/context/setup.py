"""Runs setup commands in one shell, and captures the environment that they leave."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from torc.model.errors import TorcError
from torc.runner.processes.direct_start import default_shell

_QUOTED_OUTPUT_BYTES = 1000
_WINDOWS_DUMP = (
    "import json, os, sys; json.dump([dict(os.environ), os.getcwd()], open(sys.argv[1], 'w'))"
)
# As `set -e`, but not within functions and sourced files, which are seldom written for that.
_END_AT_FAILURE = """
[ -z "${BASH_VERSION-}" ] || trap 'torc_code=$?; [ "${BASH_SOURCE-}" ] || exit $torc_code' ERR
"""
# `conda activate` is a shell function, which only interactive shells get from ~/.bashrc.
_DEFINE_CONDA = """
conda() { unset -f conda; eval "$("${CONDA_EXE:-conda}" shell.posix hook)" && conda "$@"; }
"""


_ShellState = tuple[dict[str, str], str | None]
"""The variables that a shell has left and, if another shell is to follow, its folder."""


class SetupFailed(TorcError):
    """A setup did not run to its end, so no job may count on its environment."""


class Setup(NamedTuple):
    """A list of setup commands, and the folder that they run in."""

    name: str
    """What messages call it, such as "the workflow's setup"."""
    commands: tuple[str, ...]
    folder: str | None = None
    variables: tuple[tuple[str, str], ...] = ()
    """Variables that the commands see, and that are passed on only if they change them."""


class SetupRun:
    """Runs setups one after another, each in the environment that the one before it left."""

    def __init__(self, setups: Sequence[Setup], env: dict[str, str]) -> None:
        self._setups = [setup for setup in setups if setup.commands]
        self._env = env
        self._shell: subprocess.Popen[bytes] | None = None
        self._is_killed = False

    def run(self) -> dict[str, str]:
        """Wait for the commands, and return the environment that they leave. Raises SetupFailed."""
        env = self._env
        for setup in self._setups:
            after, folder = env | dict(setup.variables), setup.folder
            try:
                for commands in _by_shell(setup.commands):
                    after, folder = self._run_shell(
                        setup._replace(commands=commands, folder=folder), after
                    )
            except (OSError, ValueError) as error:
                raise SetupFailed(f"cannot run {setup.name}: {error}") from None
            lent = {name for name, value in setup.variables if after.get(name) == value}
            env = {name: value for name, value in after.items() if name not in lent} | {
                name: env[name] for name in lent if name in env
            }
        return env

    def kill(self) -> None:
        """End the commands from another thread, with the processes that they are waiting for."""
        import psutil

        self._is_killed = True
        if (shell := self._shell) and shell.poll() is None:
            with suppress(psutil.Error, OSError):
                root = psutil.Process(shell.pid)
                for process in [root, *root.children(recursive=True)]:
                    with suppress(psutil.Error, OSError):
                        process.kill()

    def _run_shell(self, setup: Setup, env: dict[str, str]) -> _ShellState:
        with (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            tempfile.TemporaryFile() as output,
        ):
            saved = os.path.join(folder, "environment")
            self._shell = subprocess.Popen(
                _shell_words(setup.commands, saved),
                env=env,
                cwd=setup.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            try:
                if self._is_killed:
                    self.kill()
                code = self._shell.wait()
            except BaseException:
                self.kill()
                raise
            if code == 0 and os.path.exists(saved):
                return _read_state(saved)
            output.seek(max(output.seek(0, os.SEEK_END) - _QUOTED_OUTPUT_BYTES, 0))
            said = output.read().decode(errors="replace").strip()
        said = said or "it printed nothing"  # The commands may hold secrets, so are not quoted.
        raise SetupFailed(f"{setup.name} ended early, with exit code {code}: {said}")


def _by_shell(commands: tuple[str, ...]) -> list[tuple[str, ...]]:
    """cmd fills in every %NAME% before it runs anything, so each line needs a shell of its own."""
    if sys.platform == "win32":
        return [(line,) for command in commands for line in command.splitlines() if line.strip()]
    return [commands]


def _shell_words(commands: Sequence[str], saved: str) -> str | list[str]:
    """The shell's arguments: run the commands until one fails, then save the environment."""
    if sys.platform == "win32":
        dump = subprocess.list2cmdline([sys.executable, "-I", "-S", "-c", _WINDOWS_DUMP, saved])
        # A space before the && would become part of a value that `set` gives, and Wine's cmd goes
        # on past it after a failure.
        return f'cmd /D /S /C "{"&&".join(commands)}&&if not errorlevel 1 {dump}"'
    script = [_END_AT_FAILURE]
    if any(re.search(r"\bconda +activate\b", command) for command in commands):
        script.append(_DEFINE_CONDA)
    for command in commands:
        script.append(f"eval {shlex.quote(command)}")
        script.append('torc_code=$?; [ "$torc_code" = 0 ] || exit "$torc_code"')
    script.append(f"unset torc_code; command -p env -0 > {shlex.quote(saved)}")
    return [default_shell(), "-c", "; ".join(map(str.strip, script))]


def _read_state(path: str) -> _ShellState:
    with open(path, "rb") as file:
        content = file.read()
    if sys.platform == "win32":
        variables, folder = json.loads(content)
        return variables, folder
    entries = (entry.partition("=") for entry in os.fsdecode(content).split("\0"))
    return {name: value for name, _, value in entries if name}, None
