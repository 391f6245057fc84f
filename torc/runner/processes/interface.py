"""Defines what the runner needs from the operating system's processes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from torc.model.errors import TorcError
from torc.runner.processes.direct_start import DirectStart


@dataclass(slots=True)
class Launch:
    """A command, and all that is needed to start it."""

    command: str
    env: dict[str, str]
    cwd: str | None
    """None is the runner's own."""
    stdout: int
    stderr: int
    shell: str | None = None
    """None is the platform's."""
    prefix: Sequence[str] = ()
    """A program that starts the shell, such as srun."""
    direct: DirectStart | None = None
    strict: bool = False
    """Whether the first step of the command that fails ends it."""
    stdin: int | None = None
    """None is an empty input."""
    permit: str | None = None
    """A file that must exist in the instant of the start. Only Linux can check that."""


class Exit(NamedTuple):
    """How a process ended, and what it used."""

    pid: int
    code: int
    cpu_seconds: float
    peak_memory_bytes: int | None


class HostFault(TorcError):
    """This machine cannot run jobs for now. It is not the job's fault."""


class DiskFull(HostFault):
    """A disk or a quota has no room left."""


class NoPermit(Exception):
    """A process was not started, since the `permit` of its launch is missing."""


class Processes(Protocol):
    """Starts the processes of jobs, and reports their ends."""

    def start(self, launch: Launch) -> int:
        """Start a process and return its id. Raises HostFault, NoPermit, or else OSError."""

    def wait(self, timeout: float) -> list[Exit]:
        """Block until a process exits, a pipe is read, `wake` is called or the time is up."""

    def read(self, pipe: int, receive: Callable[[bytes], None]) -> None:
        """Have `wait` pass on what comes through a pipe, and close the pipe at its end."""

    def wake(self) -> None:
        """End the current `wait`. This is safe from any thread and from a signal handler."""

    def leftovers(self, pid: int, seconds: float) -> list[int]:
        """What remains of a process that was started `seconds` ago and has exited.

        The ids may include zombies and threads. Processes that detached themselves are left out.
        """

    def maybe_detached(self, pid: int, seconds: float) -> list[int]:
        """Ids that include those of all the processes which detached themselves from it."""

    def release(self, pid: int) -> None:
        """Forget a process that has exited, and whose leftovers have ended."""

    def disown(self, pid: int) -> None:
        """Leave running what a process that has exited left behind."""

    def close(self) -> None:
        """Free all that this object holds."""
