"""Runs one job on this machine as a runner would, for `torc doctor`. The broker is not involved."""

import tempfile
import time
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from torc.runner.jobs.environment import inheritable
from torc.runner.processes.interface import Exit, Launch, Processes
from torc.runner.processes.platform import platform_processes
from torc.server.checkup import Finding

_COMMAND = "echo ran> made && echo said"
_TIMEOUT_SECONDS = 30


def check_job(environment: Mapping[str, str]) -> Finding:
    """Run a command in a temporary folder, and check its exit code, its output and its file."""
    began = time.monotonic()
    try:
        problem = _problem_with_job(environment)
    except Exception as error:  # Whatever would end a runner is the finding.
        problem = f"could not be started: {error or type(error).__name__}"
    if problem:
        return Finding("job", "error", f"a test job {problem}; mend the shell, BASH_ENV or TMPDIR")
    return Finding("job", "ok", f"a test job ran in {(time.monotonic() - began) * 1000:.0f} ms")


def _problem_with_job(environment: Mapping[str, str]) -> str | None:
    with (
        tempfile.TemporaryDirectory(prefix="torc-doctor-") as folder,
        closing(platform_processes(lambda: folder)) as processes,
        open(Path(folder, "log"), "a+b") as log,
    ):
        env = inheritable(dict(environment))
        launch = Launch(_COMMAND, env, folder, log.fileno(), log.fileno())
        exit = _await_exit(processes, processes.start(launch))
        log.seek(0)
        said = log.read().decode(errors="replace").strip()
        if exit is None:
            return f"did not end within {_TIMEOUT_SECONDS} s"
        if exit.code:
            return f"exited with {exit.code}: {said}"
        if not (said.endswith("said") and Path(folder, "made").exists()):
            return f"exited with 0 without running its command: {said}"
    return None


def _await_exit(processes: Processes, pid: int) -> Exit | None:
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        if exits := processes.wait(left):
            return exits[0]
    from torc.runner.processes import trees

    trees.kill_and_wait({"doctor": pid}, 1)
    return None
