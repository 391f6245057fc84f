"""Calls to a scheduler's commands."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from torc.model.errors import TorcError


class SchedulerError(TorcError):
    """A scheduler's command failed. The message has the scheduler's own words."""


class NoAnswer(SchedulerError):
    """The scheduler did not say whether it did what it was asked."""


class Reply(NamedTuple):
    program: str
    code: int
    out: str
    err: str

    @property
    def complaint(self) -> str:
        """On one line, and with the program's name only once."""
        said = " ".join((self.err.strip() or self.out).split())
        words = re.sub(rf" {re.escape(self.program)}: (error: |fatal: )?", "; ", said)[-500:]
        return words or f"{self.program} exited with {self.code} and said nothing"

    def checked(self) -> str:
        if self.code:
            raise SchedulerError(self.complaint)
        return self.out


def call(
    command: Sequence[str],
    environment: Mapping[str, str],
    timeout: float,
    *,
    stdin: str = "",
    cwd: str | None = None,
) -> Reply:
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
            # Ctrl-C must not cut a submission short and leave its fate unknown.
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{program} did not answer within {timeout:g} s") from None
    except OSError as error:
        raise SchedulerError(f"cannot run {program}: {error.strerror}: {error.filename}") from None
    return Reply(program, done.returncode, done.stdout, done.stderr)
