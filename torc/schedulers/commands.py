"""Runs a scheduler's commands."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torc.schedulers.errors import NoAnswer, SchedulerError


class Reply(NamedTuple):
    """The exit code and output of a command."""

    program: str
    code: int
    out: str
    err: str

    @property
    def message(self) -> str:
        """What the command said of its failure, on one line."""
        said = " ".join((self.err.strip() or self.out).split())
        words = re.sub(rf" {re.escape(self.program)}: (error: |fatal: )?", "; ", said)[-500:]
        return words or f"{self.program} exited with {self.code} and said nothing"

    def checked(self) -> str:
        """Return the output, or raise if the command failed."""
        if self.code:
            raise SchedulerError(self.message)
        return self.out


def call(
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout: float,
    *,
    stdin: str = "",
    cwd: str | None = None,
) -> Reply:
    """Run a command to its end. Raises NoAnswer if it takes more than `timeout` seconds."""
    program = os.path.basename(command[0])
    try:
        done = subprocess.run(
            command,
            input=stdin,
            capture_output=True,
            errors="replace",
            env=environment,
            cwd=cwd,
            timeout=timeout,
            # Ctrl-C must not cut a submission short and leave its outcome unknown.
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{program} did not answer within {timeout:g} s") from None
    except OSError as error:
        raise SchedulerError(f"cannot run {program}: {error.strerror}: {error.filename}") from None
    return Reply(program, done.returncode, done.stdout, done.stderr)
